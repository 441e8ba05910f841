"""One record for each function of the language, each link, and each primitive operation of the IR."""
