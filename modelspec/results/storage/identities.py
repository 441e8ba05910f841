"""What a parameter is known by in a file, where no name of modelspec's own making can be relied on."""

from collections import Counter

from modelspec import ir


def identities(model: ir.Model) -> dict[str, str]:
    """By each parameter's name: the user's name for it, or for a hidden one those of the parameters that it gives.

    Several that give the same one, as the priors of its elements do, are numbered in the order of the text.
    """
    given: dict[str, list[str]] = {parameter.name: [] for parameter in model.parameters if parameter.hidden}
    for definition in model.definitions:
        for node in ir.nodes(definition.value) if definition.is_parameter else ():
            if isinstance(node, ir.Ref) and node.name in given:
                given[node.name].append(f"`{definition.name}`")
    found, seen = {}, Counter[str]()
    for parameter in sorted(model.parameters, key=lambda one: one.span.start):
        key = f"behind {', '.join(sorted(set(given[parameter.name])))}" if parameter.hidden else f"`{parameter.name}`"
        seen[key] += 1
        found[parameter.name] = key if seen[key] == 1 else f"{key} ({seen[key]})"
    return {parameter.name: found[parameter.name] for parameter in model.parameters}
