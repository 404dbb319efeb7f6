# Time vegan's adonis2 on the files in a folder, with the tested variable last.
folder <- commandArgs(trailingOnly = TRUE)[2]
if (!requireNamespace("vegan", quietly = TRUE)) quit(status = 3)
relative <- read.csv(file.path(folder, "relative.csv"))
metadata <- read.csv(file.path(folder, "metadata.csv"))
elapsed <- system.time(vegan::adonis2(relative ~ ., metadata, method = "bray", by = "terms"))[["elapsed"]]
writeLines(format(elapsed), file.path(folder, "seconds.txt"))
