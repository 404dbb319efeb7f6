# Analyse a study as a user's script would, from its files to a table of results. The caller times it.
#
# Usage: Rscript whole.R PACKAGE FOLDER
# FOLDER holds table.tsv and metadata.tsv, all of whose columns are in the model. The exit status is 3 if the
# package is not installed.

arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[1]
if (!suppressWarnings(require(tool, character.only = TRUE, quietly = TRUE))) quit(status = 3)

path <- function(name) file.path(arguments[2], name)
counts <- read.delim(path("table.tsv"), row.names = 1)
metadata <- read.delim(path("metadata.tsv"), row.names = 1, stringsAsFactors = TRUE)
right_side <- function() paste("~", paste(names(metadata), collapse = " + "))

if (tool == "LinDA") {
  fit <- LinDA::linda(t(counts), metadata, formula = right_side(), prev.cut = 0.1)
  write.table(fit$output[[1]], path("linda.tsv"), sep = "\t")
} else {
  metadata$depth <- rowSums(counts)
  fit <- maaslin3::maaslin3(
    counts, metadata, output = path("maaslin"), formula = right_side(), min_prevalence = 0.1,
    plot_summary_plot = FALSE, plot_associations = FALSE, verbosity = "ERROR"
  )
}
