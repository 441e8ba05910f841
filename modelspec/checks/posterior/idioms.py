"""Reading the `custom` lines that only spell out a family, as ulam's users do for censored rows."""

from dataclasses import replace

from modelspec import distributions, ir


def with_idioms_read(model: ir.Model) -> ir.Model:
    """`custom(exponential_lccdf(!Y | rate))` becomes a censored Exponential, and so on. The density is the same."""
    read = {
        outcome.name: replace(outcome, cases=tuple(_read(outcome, case) for case in outcome.cases))
        for outcome in model.outcomes
        if any(isinstance(case.distribution, ir.Custom) for case in outcome.cases)
    }
    return replace(model, variables={**model.variables, **read}) if read else model


def _read(outcome: ir.Outcome, case: ir.Case) -> ir.Case:
    match case.distribution:
        case ir.Custom(ir.LogDensity(kind, name, ir.Data(outcome.name), arguments)) if not outcome.transform:
            family, plain, always = distributions.FAMILIES[name], ir.Plain(name, arguments), ir.const(1)
            if family.rank or family.categories is not None or (kind == "lccdf" and family.support.whole):
                return case
            kinds: dict[str, ir.Distribution] = {
                "lpdf": plain,
                "lcdf": ir.Censored(plain, always, None),
                "lccdf": ir.Censored(plain, None, always),
            }
            return replace(case, distribution=kinds[kind])
    return case
