"""What a parameter is known by in a file, where no name of modelspec's own making can be relied on."""

from modelspec import ir


def identities(model: ir.Model) -> dict[str, str]:
    """By each parameter's name: the user's name for it, or for a hidden one those of the parameters that it gives."""
    given: dict[str, list[str]] = {parameter.name: [] for parameter in model.parameters if parameter.hidden}
    for definition in model.definitions:
        for node in ir.nodes(definition.value) if definition.is_parameter else ():
            if isinstance(node, ir.Ref) and node.name in given:
                given[node.name].append(f"`{definition.name}`")
    return {
        one.name: f"behind {', '.join(sorted(set(given[one.name])))}" if one.hidden else f"`{one.name}`"
        for one in model.parameters
    }
