"""The R code round a pasted `alist`."""
