"""One record for each distribution, function and link."""
