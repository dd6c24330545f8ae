"""Conditions and loops that only the run can decide."""

import pytest
import torch
from torch import Tensor

import stoker
from script_checks import check, check_plan, randn, scripted

UP = randn(3, 4).abs() + 0.1
SIGNS = [(UP,), (-UP,), (UP * 3,), (UP / 100,)]


def branch(x):
    return x * 2 if bool(x.sum() > 0) else x[:1] - 1


def nested_branches(x):
    if bool(x.sum() > 0) and bool(x.max() > 1):
        if bool(x.max() > 5):
            return x, 1, 0.5
        return x + 1, 2, float(x.min())
    return -x, int(x.argmax()), 1.5


def writes_in_a_branch(x):
    y = x.clone()
    row = y[1]
    if bool(x.sum() > 0):
        row.mul_(2)
    else:
        y[:, 0] = 7
    return y + row


def until_large(x):
    steps = 0
    while bool(x.abs().sum() < 100):
        x = x * 2
        steps += 1
        if steps > 6:
            break
        if steps == 2:
            continue
        x = x + 0.01
    return x, steps


def returns_from_a_loop(x):
    for i in range(x.size(0)):
        if bool(x[i].sum() > 3):
            return x[i], i
    return x[0] * 0, -1


def collects_rows(x):
    rows: list[Tensor] = []
    for i in range(x.size(0)):
        if bool(x[i, 0].abs() > 0.5) or i == 0:
            rows.append(x[i] * i)
    return torch.stack(rows, 1), torch.cat(rows), len(rows), rows[-1]


def grows(x):
    y = x[:1]
    while bool(y.abs().sum() < 20) and y.size(0) < 9:
        y = torch.cat([y, y[-1:] * 2])
    return y


def fills_in_a_loop(x):
    y = torch.zeros_like(x)
    for i in range(int(x.abs().sum().clamp(max=3))):
        y[i] = x[i] + y[i - 1]
    return y


def carries_containers(x):
    state = {"h": [x, x + 1]}
    while bool(state["h"][0].abs().sum() < 50):
        state = {"h": [state["h"][1] * 2, state["h"][0] * 3]}
    return state["h"][0] + state["h"][1]


def looks_up_by_data(x):
    return [x, x * 2, x * 3, -x][int(x[0].argmin())] * [0.5, 1.5][int(x.sum() > 0)]


def long_loop(x):
    for i in range(2000):
        x = torch.tanh(x + i % 3)
    return x


IN_THE_GRAPH = [
    branch,
    nested_branches,
    writes_in_a_branch,
    until_large,
    returns_from_a_loop,
    collects_rows,
    grows,
    fills_in_a_loop,
    carries_containers,
    looks_up_by_data,
    long_loop,
]


@pytest.mark.parametrize("function", IN_THE_GRAPH)
def test_one_plan_takes_every_path(device, function):
    check_plan(device, function, {"x": [(3, 4), (3, 4), (6, 4)]}, *SIGNS, (randn(6, 4),))


@pytest.mark.parametrize("function", IN_THE_GRAPH)
def test_one_engine_of_a_module_takes_every_path(device, function):
    assert check(device, function, *SIGNS) == 1


def changes_rank(x):
    return x if bool(x.sum() > 0) else x.sum(0)


def names_its_result(x):
    return ["first", "second", "third", "fourth"][int(x[0].argmax())], f"{int(x.sum())} in all"


def gives_none(x):
    return x * 2 if bool(x.sum() > 0) else None


def reduces_along_a_chosen_axis(x):
    return x.sum(int(x.sum() > 0))


def writes_through_a_choice(x):
    a, b = x.clone(), x + 1
    chosen = a if bool(x.sum() > 0) else b
    chosen.add_(10)
    return a, b


def appends_through_a_choice(x):
    a, b = [x], [x + 1]
    (a if bool(x.sum() > 0) else b).append(x * 2)
    return a, b


def reshapes_in_a_branch(x):
    y = x.clone()
    if bool(x.sum() > 0):
        y.unsqueeze_(0)
    return y


ON_THE_HOST = [
    changes_rank,
    names_its_result,
    gives_none,
    reduces_along_a_chosen_axis,
    writes_through_a_choice,
    appends_through_a_choice,
    reshapes_in_a_branch,
]


@pytest.mark.parametrize("function", ON_THE_HOST)
def test_a_module_decides_what_no_graph_can(device, function):
    check(device, function, *SIGNS, *SIGNS, (randn(5, 4),))


@pytest.mark.parametrize("function", ON_THE_HOST)
def test_a_plan_says_that_it_cannot(function):
    with pytest.raises(stoker.Error, match="Module"):
        stoker.build(scripted(function), device="cpu", shapes={"x": (3, 4)})


def test_lists_whose_length_depends_on_data_are_returned(device):
    def positives(x):
        places: list[int] = []
        parts: list[Tensor] = []
        for i in range(x.size(0)):
            if bool(x[i] > 0):
                places.append(i)
                parts.append(x[: i + 1])
        found: list[float] = x[x > 0].tolist()
        return places, parts, found

    assert check(device, positives, *[(randn(5, seed=seed),) for seed in range(4)], (-torch.ones(5),)) == 1


def test_a_method_without_tensors_for_results_still_checks(device):
    def judge(x, n: int):
        assert bool(x.min() > 0), "it is negative"
        return "many" if n > 5 else "few"

    def match(x, y):
        return "same" if x.size(0) == y.size(0) else "different"

    check(device, judge, *[(UP, n) for n in (1, 2, 9, 3, 8)])
    check(device, match, *[(randn(a), randn(b)) for a, b in [(1, 1), (2, 2), (3, 4), (5, 5)]])
    with pytest.raises(stoker.Error, match="it is negative"):
        stoker.Module(scripted(judge), device=device)(-UP.numpy(), 1)


def summarize(x):
    found = x[x > 0]
    return found.reshape(1, -1) if found.numel() > 0 else found


def test_a_size_from_data_is_taken_to_be_typical_until_it_is_not(device):
    assert check(device, summarize, (UP,), (randn(3, 4),)) == 1
    check(device, summarize, *SIGNS, *SIGNS)
    engine = stoker.build(scripted(summarize), device=device, shapes={"x": UP.shape}, tune=False)
    assert engine(UP.numpy()).shape == (1, 12)
    with pytest.raises(stoker.Error, match="only a Module can take"):
        engine(-UP.numpy())


def test_options_that_name_parts_of_forward_hold_for_questions(device):
    module = stoker.Module(scripted(changes_rank), device=device, io_types={"x": "fp16", "output": "fp64"})
    assert module(-UP.half().numpy()).dtype == "float64"


def test_a_first_iteration_that_differs_is_peeled(device):
    def accumulate(x):
        total: Tensor | None = None
        for i in range(x.size(0)):
            total = x[i] if total is None else total * 2 + x[i]
        return total

    assert check(device, accumulate, *[(randn(n, 2),) for n in (2, 3, 9, 1, 50)]) == 2
    check(device, accumulate, (randn(2, 2),), (randn(3, 2),), (randn(0, 2),))


def test_conditions_on_sizes_and_ints(device):
    def pad_if_odd(x, limit: int):
        if x.size(0) % 2 == 1 and x.size(0) < limit:
            x = torch.cat([x, x[:1]])
        return x

    assert check(device, pad_if_odd, *[(randn(n), 9 - n) for n in range(2, 9)]) == 2


def guarded(x):
    assert x.size(0) < 5, f"{x.size(0)} rows are too many"
    if bool(x.min() < 0):
        raise ValueError("it is negative")
    return x.sqrt()


def test_raise_gives_the_models_own_message(device):
    module = stoker.Module(scripted(guarded), device=device)
    for rows in (1, 2, 3):
        assert module(UP[:rows].numpy()).shape == (rows, 4)
        with pytest.raises(stoker.Error, match="ValueError: it is negative") as failure:
            module(-UP[:rows].numpy())
        assert failure.value.code == "run_failed"
        with pytest.raises(stoker.Error, match=f"^AssertionError: {rows + 5} rows are too many$"):
            module(randn(rows + 5, 4).abs().numpy())
    assert module.build_count == 2


def test_raise_in_a_plan(device):
    engine = stoker.build(
        scripted(guarded), device=device, shapes={"x": [(1, 4), (2, 4), (8, 4)]}, tune=False
    )
    with pytest.raises(stoker.Error, match="it is negative"):
        engine(-UP.numpy())
    with pytest.raises(stoker.Error, match="rows are too many"):
        engine(randn(6, 4).abs().numpy())


def test_an_unsupported_operator_fails_only_where_the_run_goes(device):
    def rarely(x):
        return x if bool(x.sum() > 0) else torch.linalg.matrix_exp(x[:, :3])

    module = stoker.Module(scripted(rarely), device=device)
    assert (module(UP.numpy()) == UP.numpy()).all()
    with pytest.raises(stoker.Error, match="aten::linalg_matrix_exp"):
        module(-UP.numpy())
