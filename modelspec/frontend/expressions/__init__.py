"""An expression of the tree to one of the IR, with its dimensions."""
