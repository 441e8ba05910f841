"""The terms with a bar: effects that vary by group, with their standard deviations and correlations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelspec.formulas.centring import centre, size_of
from modelspec.formulas.coefficients import PredictorTarget
from modelspec.formulas.design import Block, blocks_of, check_aliasing
from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.terms import Group, term_text
from modelspec.formulas.variables import Labels, Numbers, read_labels
from modelspec.formulas.wording import label_text, number_text, round_scale, rounded, stem_of
from modelspec.frontend.mistakes import Mistake
from modelspec.functions.operations import Array

MOST_EFFECTS = 50  # for each group

# With a predictor these many sds from 0, groups' intercepts and slopes must correlate beyond 0.98 or 0.999 for the
# slopes to vary. A weak prior resists the first and rules out the second, so the slopes would come out too alike.
OFF_CENTRE, FAR_FROM_ZERO = 5, 20


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """One number for each group, times the `factors` in the spec, whose product is `values`."""

    label: str
    factors: tuple[str, ...]
    values: Array
    block: Block


@dataclass(frozen=True, eq=False)
class Varying:
    """Effects that share a parameter. `index` are the columns that pick a row's group."""

    stem: str
    index: tuple[str, ...]
    effects: tuple[GroupTerm, ...]
    correlated: bool
    group: Group


def read_groups(draft: SpecDraft, groups: Sequence[Group], fixed: Sequence[Block]) -> list[Varying]:
    """A grouping's uncorrelated effects share one parameter, however they are written."""
    found: list[Varying] = []
    for group in groups:
        by = [read_labels(draft, part) for part in group.by]
        effects = tuple(_effects(draft, group))
        stem = "_".join(labels.stem for labels in by)
        new = Varying(stem, _index(group, by), effects, group.correlated and len(effects) > 1, group)
        same = [other for other in found if set(other.group.by) == set(group.by)]
        _check_repeats(new, by, same, fixed)
        if not new.correlated and (plain := next((other for other in same if not other.correlated), None)):
            found[found.index(plain)] = replace(plain, effects=plain.effects + effects)
        else:
            found.append(new)
    return found


def write_group(draft: SpecDraft, varying: Varying, target: PredictorTarget, unit: float) -> list[str]:
    """Add the hierarchy and its priors to the draft, and return the terms of the sum."""
    effect, sd = (draft.names.fresh(kind, target.prefix, varying.stem) for kind in ("r", "sd"))

    def prior_keys(part: GroupTerm) -> tuple[list[str], str | None]:
        names = [sd, f"sd_{varying.stem}"] if target.shares_keys else [sd]
        keys = [key for name in names for key in (f"{name}[{label_text(part.label)}]", name)]
        return keys, "sd" if target.shares_keys else None

    for number in _off_centre(varying):
        # A prior that the user gave is for the effect at 0, as in brms.
        if not any(draft.given_key(*prior_keys(part)) for part in _moved_by(varying, number)):
            varying = _centred(draft, varying, number)
    index, labels = ", ".join(varying.index), [label_text(part.label) for part in varying.effects]
    for part, label in zip(varying.effects, labels, strict=True):
        default = f"HalfStudentT(3, {round_scale(unit / size_of(part.values))})"
        if draft.add_prior(f"{sd}[{label}]", default, *prior_keys(part)):
            _check_origin(varying, part)
    if len(labels) == 1:
        draft.varying.append(f"{effect}[{index}] ~ Normal(0, {sd}[{labels[0]}])")
        return [" * ".join([f"{effect}[{index}]", *varying.effects[0].factors])]
    distribution = f"Normal(0, {sd})"
    if varying.correlated:
        correlation = draft.names.fresh("cor", target.prefix, varying.stem)
        draft.add_prior(correlation, "LKJCorr(2)", [correlation], "cor")
        distribution = f"MvNormal(0, {correlation}, {sd})"
    draft.varying.append(f"vector[c({', '.join(labels)})]: {effect}[{index}] ~ {distribution}")
    pairs = zip(varying.effects, labels, strict=True)
    return [" * ".join([f"{effect}[{index}, {label}]", *part.factors]) for part, label in pairs]


def _effects(draft: SpecDraft, group: Group) -> Iterator[GroupTerm]:
    blocks = blocks_of(draft, group.effects.terms, group.effects.intercept is not False)
    count = sum(int(block.is_free.sum()) for block in blocks)
    if not 1 <= count <= MOST_EFFECTS:
        message = f"A group can have 1 to {MOST_EFFECTS} effects, and here {term_text(group.by)} has {count:,}."
        raise Mistake("too-large", message, group.span, "For many labels within a group, write `(1 | g:h)`.")
    residuals = centre(blocks, len(draft.rows)).residuals
    check_aliasing(blocks, [residuals[block] for block in blocks])
    taken: set[str] = set()
    for block in blocks:
        if any(part.steps for part in block.numbers) or any(factor.holds_dates for factor in block.factors):
            message = f"The term {block.text} is not supported before a bar."
            raise Mistake("unsupported-term", message, block.term[0].span, "Use numbers or text labels there.")
        for cell in np.argwhere(block.is_free):
            levels = [factor.levels[at] for factor, at in zip(block.factors, cell, strict=True)]
            pairs = zip(block.factors, levels, strict=True)
            tests = [f"({factor.text} == {label_text(level)})" for factor, level in pairs]
            label = "_".join([block.stem, *(stem_of(str(level)) for level in levels)])
            while label in taken:
                label += "_"
            taken.add(label)
            factors = (*tests, *(part.text for part in block.numbers))
            yield GroupTerm(label, factors, block.values(len(draft.rows)), block)


def _index(group: Group, by: list[Labels]) -> tuple[str, ...]:
    """Where one column's labels are all different across the others', it picks the group alone."""
    cells = len(np.unique(np.column_stack([labels.codes for labels in by]), axis=0)) if by[1:] else len(by[0].levels)
    if cells < 2:
        message = f"{term_text(group.by)} has one label, so nothing can vary by it."
        raise Mistake("aliased-term", message, group.span, "Leave the term out.")
    for labels in reversed(by):
        if len(labels.levels) == cells:
            return (labels.text,)
    return tuple(labels.text for labels in by)


def _check_repeats(new: Varying, by: list[Labels], same: Sequence[Varying], fixed: Sequence[Block]) -> None:
    grouping = term_text(new.group.by)
    earlier = {frozenset(effect.factors) for other in same for effect in other.effects}
    for effect in new.effects:
        needed = effect.block.factor_set | {labels.text for labels in by}
        repeated = [block for block in fixed if block.product == effect.block.product and needed <= block.factor_set]
        if repeated or frozenset(effect.factors) in earlier:
            other = f"the term {repeated[0].text}" if repeated else "another term with a bar"
            message = f"The effect `{effect.label}` by {grouping} is aliased: {other} has it already."
            fix = "Keep one of them. A term with a bar has an intercept unless it starts with `0 +`."
            raise Mistake("aliased-term", message, new.group.span, fix)


def _off_centre(varying: Varying) -> list[Numbers]:
    """The numbers that are far from 0, and whose origin can be moved without a change of likelihood.

    That takes correlated effects, and for each one with the number, the same one without it.
    """
    if not varying.correlated:
        return []
    numbers = {part.text: part for effect in varying.effects for part in effect.block.numbers}
    found = []
    for number in numbers.values():
        is_far = abs(number.values.mean()) > OFF_CENTRE * number.values.std()
        is_alone = not any(number.reads & other.reads for other in numbers.values() if other is not number)
        slopes = sum(number.text in effect.factors for effect in varying.effects)
        if is_far and is_alone and len(_moved_by(varying, number)) == slopes:
            found.append(number)
    return found


def _moved_by(varying: Varying, number: Numbers) -> list[GroupTerm]:
    """The effects whose meaning depends on the origin of `number`: those that are where it is 0."""
    rests = [set(effect.factors) - {number.text} for effect in varying.effects if number.text in effect.factors]
    return [effect for effect in varying.effects if set(effect.factors) in rests]


def _centred(draft: SpecDraft, varying: Varying, number: Numbers) -> Varying:
    """The effects with `number` less a round value near its mean. A label says so where its meaning changes."""
    origin, text = _near_mean(number)
    centred = replace(number, text=f"({text})", values=number.values - origin)
    moved, effects = _moved_by(varying, number), []
    for effect in varying.effects:
        label = effect.label
        if effect in moved:
            label += f"_at_{number.stem}_{number_text(origin).replace('-', 'minus_')}"
        numbers = tuple(centred if part.text == number.text else part for part in effect.block.numbers)
        block = replace(effect.block, numbers=numbers)
        factors = tuple(centred.text if part == number.text else part for part in effect.factors)
        effects.append(replace(effect, label=label, factors=factors, values=block.values(len(draft.rows)), block=block))
    draft.remarks.append(
        f"{number.stem} is far from 0, so the groups' own effects are where it is {number_text(origin)}."
    )
    return replace(varying, effects=tuple(effects))


def _near_mean(number: Numbers) -> tuple[float, str]:
    """A round value within half an sd of the mean, and the text of the number less that."""
    origin = rounded(number.values.mean(), 4 * number.values.std())
    return origin, f"{number.text} {'-' if origin > 0 else '+'} {number_text(abs(origin))}"


def _check_origin(varying: Varying, effect: GroupTerm) -> None:
    if not any(not other.block.numbers for other in varying.effects):
        return
    for part in effect.block.numbers:
        mean, sd = float(part.values.mean()), float(part.values.std())
        if abs(mean) > FAR_FROM_ZERO * sd:
            message = (
                f"`{part.stem}` lies {abs(mean) / sd:,.0f} sds from 0, so each group's intercept would be for a value "
                "far from the data. The default priors don't allow for that."
            )
            fix = f"Centre it, as in `I({_near_mean(part)[1]})`."
            raise Mistake("far-from-zero", message, varying.group.span, fix)
