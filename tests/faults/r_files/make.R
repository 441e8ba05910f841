# Writes the files in this folder. It needs haven, and a UTF-8 locale: Rscript make.R
native <- function(text) { Encoding(text) <- "unknown"; text }

saveRDS(data.frame(
  codes = haven::labelled_spss(c(30, 99, 41), na_values = 99),
  range = haven::labelled_spss(c(-9L, 5L, NA), na_range = c(-Inf, -1)),
  both = haven::labelled_spss(c(7, 97, 99), c(refused = 97), na_values = 7, na_range = c(98, 99)),
  text = haven::labelled_spss(c("a", "X", "b"), na_values = "X"),
  plain = haven::labelled(c(1, 2, 99), c(many = 99)),
  tagged = haven::labelled(c(1, haven::tagged_na("a"), 3))
), "spss.rds")

saveRDS(list(
  y = c(1, 2), y = c(3, 4), N = 2L, no_count = NA_integer_, words = matrix(c("a", "b", "c", NA, "e", "f"), 2),
  X = matrix(1:6, 2, dimnames = list(NULL, c("u", "v", "w"))), digits = as.character(c(7L, NA)),
  counts = table(c("a", "a", "b")), rows = list(c(1, 2, 3), c(4, 5, 6))
), "list.rds")
saveRDS(cbind(g = c("a", "b"), y = c("1.5", "2")), "text_matrix.rds")

towns <- data.frame(town = native(c("Zürich", "Genève")), kind = factor(native(c("groß", "klein"))), y = c(1, 2))
names(towns)[3] <- native("größe")
saveRDS(towns, "version2.rds", version = 2)
towns[[1]] <- native(iconv(towns[[1]], "UTF-8", "CP1252"))
saveRDS(towns[1], "version2_windows.rds", version = 2)

junk <- data.frame(y = c(1, 2))
junk$functions <- list(function(x) x + 1, compiler::cmpfun(function(x) sum(x)))
junk$models <- list(y ~ x, new.env())
junk$inner <- data.frame(a = 1:2)
junk$clock <- as.POSIXlt(c("2020-01-01", "2020-01-02"), tz = "UTC")
saveRDS(junk, "junk.rds")

trees <- data.frame(g = factor(c("b", "a"), c("b", "a"), ordered = TRUE), y = c(1.5, NA))
plots <- data.frame(area = c(3, 4, 5))
N <- 2; y <- c(8, 9); X <- cbind(u = 1:2, v = 3:4); double <- function(x) 2 * x
save(trees, file = "one.rda", compress = "xz")
save(trees, plots, file = "two.RData")
save(N, y, X, double, file = "loose.RData", version = 2)
save(trees, N, y, file = "mixed.RData")
