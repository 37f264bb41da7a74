import json

import pytest

from rayop import yamltext
from tests.unit.api.manifests import table

# Each JSON value is what sigs.k8s.io/yaml gives.
SCALARS = {
    "2020-01-01": '"2020-01-01"',
    "2020-01-01T00:00:00Z": '"2020-01-01T00:00:00Z"',
    "12:30": '"12:30"',
    "1e3": "1000",
    "1.0": "1",
    "2.50": "2.5",
    "1e400": '"1e400"',
    "017": "15",
    "0o17": "15",
    "08": "8",
    "-0x1F": "-31",
    "1_000": "1000",
    "on": "true",
    "N": "false",
    "oN": '"oN"',
    "~": "null",
    "": "null",
    "=": '"="',
    "'on'": '"on"',
    "!!str 1": '"1"',
    "!!int '1'": "1",
    "!!binary aGk=": '"hi"',
    "!!python/name:os.system x": '"x"',
    "{1: a, on: b, 1.5: c}": '{"1": "a", "true": "b", "1.5": "c"}',
    "{a: 1, a: 2}": '{"a": 2}',
    "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}": '{"a": 1, "b": 3}',
    "{a: 2, <<: {a: 1}}": '{"a": 1}',
    "{'<<': 1}": '{"<<": 1}',
}


@pytest.mark.parametrize(("text", "value"), SCALARS.items())
def test_values_mean_what_they_mean_to_kubectl(text, value):
    assert json.dumps(yamltext.load(f"key: {text}")["key"]) == value


def test_a_file_as_people_write_it():
    text = "\ufeff# note\r\n---\r\na: &shared {b: é}\r\nc: *shared\r\n---\r\n# empty\r\n---\r\nd: |\r\n  one\r\n"
    first, second = yamltext.load_all(text)
    assert (first, second) == ({"a": {"b": "é"}, "c": {"b": "é"}}, {"d": "one\n"})
    assert first["a"] is not first["c"]
    assert yamltext.load(text) == first


def test_empty_text():
    assert (yamltext.load("# nothing"), yamltext.load_all(""), yamltext.load_mapping("")) == (None, [], {})


def bomb(seed):
    return f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))


ERRORS = {
    "bad indentation": ("a: 1\nb:\n  - x\n c: hunter2\n", "line 4: "),
    "an unclosed quote": ("a: 1\nb: 'hunter2\n", "from line 2"),
    "a control character": ("a: é\nb: hunter2\x01", "line 2: "),
    "an unknown alias": ("a: 1\nb: *hunter2", "line 2: the alias"),
    "an alias of itself": ("a: &a [*a]", "line 1: the alias"),
    "infinity": ("a: .inf", "line 1: JSON has no infinity"),
    "a list as a key": ("? [a]\n: 1", "line 1: a key"),
    "a merge of text": ("<<: hunter2", "line 1: << needs"),
    "a tag that does not fit": ("a: !!int hunter2", "line 1: the value does not fit its tag"),
    "not a mapping": ("- hunter2", "expected a mapping"),
    "deep nesting": ("[" * 300 + "]" * 300, "deeper than the limit"),
    "aliases that multiply": (bomb("[]"), "aliases expand past the limit"),
    "aliases of a long text": (bomb("x" * 100_000), "aliases expand past the limit"),
}


@pytest.mark.parametrize(**table("text,words", ERRORS))
def test_errors_say_where_and_quote_nothing(text, words):
    with pytest.raises(yamltext.YamlError, match=words) as error:
        yamltext.load_mapping(text)
    assert "hunter2" not in str(error.value)


def test_text_past_the_size_limit_is_refused():
    with pytest.raises(yamltext.YamlError, match="longer than the limit"):
        yamltext.load("#" * (yamltext.MAX_CHARACTERS + 1))
