from datetime import timedelta

import pytest

from rayop.api import duration, quantity, version


@pytest.mark.parametrize(
    ("terms", "canonical"),
    [
        ([], "0"),
        (["0.5"], "500m"),
        ([0.5, 2], "2500m"),
        (["500m", "500m"], "1"),
        (["1000"], "1k"),
        (["1.5Gi"], "1536Mi"),
        (["512Mi", "512Mi"], "1Gi"),
        (["0", "1Gi", "1G"], "2073741824"),
        (["1G", "1Mi"], "1001048576"),
        (["0.5Ki"], "512"),
        (["12e5"], "1200e3"),
        (["-100m"], "-100m"),
        (["1e-99999999999"], "1e-9"),
    ],
)
def test_quantities_sum_to_their_canonical_form(terms, canonical):
    assert str(quantity.total(map(quantity.parse, terms))) == canonical


def test_quantities_scale_and_round_up():
    assert str(quantity.parse("2Gi") * 512) == "1Ti"
    assert quantity.parse("1100m").ceil() == 2


@pytest.mark.parametrize("text", ["", "1K", "1GB", "one", "1 Gi", "nan", "1/2", "9Ei", "1e99999999999", "1" * 10_000])
def test_what_is_not_a_quantity_is_refused(text):
    with pytest.raises(ValueError, match="quantity"):
        quantity.parse(text)


def test_gpu_names():
    names = ["nvidia.com/gpu", "amd.com/gpu", "nvidia.com/mig-1g.10gb", "google.com/tpu", "nvidia.com/gpumem"]
    assert list(filter(quantity.is_gpu, names)) == names[:3]


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("2.52.1", (2, 52, 1)),
        ("v2.9", (2, 9, 0)),
        ("2.46.0-py311-gpu", (2, 46, 0)),
        ("3.0.0.dev0", (3, 0, 0)),
        ("2", None),
        ("nightly", None),
        ("", None),
    ],
)
def test_versions(text, parsed):
    assert version.parse(text) == parsed


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("250ms", 0.25), ("-1s", -1)]
)
def test_durations(text, seconds):
    assert duration.parse(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "5", "1d", "1h 30m", "s", "9999999h", "9" * 400 + "s"])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|limit"):
        duration.parse(text)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("+90", 90), ("2m", 120), ("0", None), ("-5s", None), ("soon", None)]
)
def test_timeouts(text, seconds):
    assert duration.parse_timeout(text) == (seconds and timedelta(seconds=seconds))
