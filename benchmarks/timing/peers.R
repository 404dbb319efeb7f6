# Time one R tool on one table, and write its version, seconds and number of p-values to result.tsv.
#
# Usage: Rscript peers.R TOOL FOLDER [SOURCE]
# FOLDER holds table.tsv and metadata.tsv. TOOL is a package, or "mTobit" with the path of the authors'
# likelihood as SOURCE. The exit status is 3 if the package is not installed.

arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[1]
folder <- arguments[2]
read_input <- function(name) read.delim(file.path(folder, name), row.names = 1, stringsAsFactors = TRUE)
counts <- read_input("table.tsv")
metadata <- read_input("metadata.tsv")
covariates <- setdiff(names(metadata), c("x", "depth", "subject"))
model_terms <- c("x", covariates, if ("subject" %in% names(metadata)) "(1 | subject)")
right_side <- function(...) paste("~", paste(c(model_terms, ...), collapse = " + "))

# Each tool is a function from a table to one number per taxon, which is NA where it gave no answer.
each_taxon <- function(fit) {
  function(table) vapply(table, function(y) tryCatch(as.numeric(fit(y)), error = function(e) NA_real_), 0)
}

run_zinql <- function(y) {
  formula <- as.formula(paste("y", right_side()))
  ZINQL::ZINQL_fit(y = y, formula = formula, meta = metadata, C = "x", method = "MinP")$Final_P_value
}

run_fql <- function(y) {
  fit <- fql::fql(as.formula(paste("y", right_side("offset(log(depth))"))), data = cbind(metadata, y = y))
  2 * pnorm(-abs(coef(fit)[2]) / sqrt(vcov(fit)[2, 2]))
}

# The authors' likelihood reads its data from its environment, and takes one covariate in each of two
# parts. Only the default Nelder-Mead search is timed, without the sandwich that a p-value would need.
run_tobit <- function(y) {
  seen <- y > 0
  log_relative <- log(pmax(y, 1) / metadata$depth)
  covariate <- metadata[[covariates[1]]]
  data <- data.frame(xx = log_relative, c = as.numeric(!seen), m = metadata$depth, z = covariate, u = covariate)
  scope <- list2env(list(df = data, y = metadata$x, n = length(y), L = min(y[seen])))
  sys.source(arguments[3], scope)
  start <- c(0, 0, 0, 0, mean(log_relative[seen]), 0, qlogis(max(mean(!seen) / 2, 0.01)), sd(log_relative[seen]))
  optim(start, function(p) tryCatch(scope$Likelihood(p), error = function(e) Inf))$par[2]
}

run_maaslin <- function(table) {
  fit <- maaslin3::maaslin3(
    table, metadata, output = tempfile(), formula = right_side("depth"),
    plot_summary_plot = FALSE, plot_associations = FALSE, verbosity = "ERROR"
  )
  results <- fit$fit_data_abundance$results
  results$pval_joint[results$metadata == "x"]
}

run_linda <- function(table) LinDA::linda(t(table), metadata, formula = right_side())$output$x$pvalue

run <- switch(tool,
  ZINQL = each_taxon(run_zinql),
  fql = each_taxon(run_fql),
  mTobit = each_taxon(run_tobit),
  maaslin3 = run_maaslin,
  LinDA = run_linda,
  stop("unknown tool: ", tool)
)

if (tool == "mTobit") {
  tool_version <- ""
} else {
  if (!suppressWarnings(require(tool, character.only = TRUE, quietly = TRUE))) quit(status = 3)
  tool_version <- as.character(packageVersion(tool))
  # Load what the package loads lazily. The last column keeps the samples from being empty.
  invisible(run(counts[unique(c(1, 2, ncol(counts)))]))
}
elapsed <- system.time(answers <- run(counts))[["elapsed"]]
writeLines(paste(tool_version, elapsed, sum(is.finite(answers)), sep = "\t"), file.path(folder, "result.tsv"))
