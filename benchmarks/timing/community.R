# Time vegan's adonis2 on the files in a folder, with the tested variable last.
folder <- commandArgs(trailingOnly = TRUE)[2]
if (!requireNamespace("vegan", quietly = TRUE)) quit(status = 3)
shares <- read.csv(file.path(folder, "shares.csv"))
sheet <- read.csv(file.path(folder, "sheet.csv"))
elapsed <- system.time(vegan::adonis2(shares ~ ., sheet, method = "bray", by = "terms"))[["elapsed"]]
writeLines(format(elapsed), file.path(folder, "seconds.txt"))
