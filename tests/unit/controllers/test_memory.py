"""What the loop remembers of an object must not grow with the children that it has had."""

from rayop.controllers.memory import FORGIVEN_AFTER, Memory
from rayop.controllers.plan import Batch, Failure, Update
from rayop.kube.kinds import SERVICE
from rayop.kube.meta import Key, Target


def refusal(scope):
    return Failure(scope, "Create", "Service", 403, "no")


def test_the_count_of_a_failure_that_has_ended_is_kept_for_a_while_only():
    memory, standing = Memory("uid", 1), {("standing", "Create")}
    memory.fail(refusal("ended"), 0)
    memory.fail(refusal("standing"), 0)
    memory.drop_outdated_failures(standing, frozenset(), 1)
    memory.shed([], FORGIVEN_AFTER)
    assert len(memory.setbacks) == 2
    memory.shed([], FORGIVEN_AFTER + 1)
    assert memory.setbacks.keys() == standing


def test_a_futile_patch_is_remembered_only_while_it_is_planned():
    step = Update(Target(SERVICE, Key("ns", "a")), "1", {})
    memory, batch = Memory("uid", 1, futile={step.target: step}), Batch("Service a", "Service", [step])
    memory.shed([batch], 0)
    assert memory.holds_back(batch, 0)
    memory.shed([], 0)
    assert memory.futile == {}
