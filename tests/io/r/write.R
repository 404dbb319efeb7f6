# Writes the made-up studies in this folder. It needs phyloseq and SummarizedExperiment.
suppressMessages({library(phyloseq); library(SummarizedExperiment); library(Matrix)})

counts <- matrix(c(0:10, 40L), nrow = 3, dimnames = list(c("t1", "t2", "t3"), paste0("S", 1:4)))
ranks <- cbind(Family = "Lachnospiraceae", Genus = c("Dorea", "Dorea", NA))
rownames(ranks) <- rownames(counts)
sheet <- data.frame(
  soil = factor(c("wet", "dry", "wet", NA), levels = c("wet", "dry")),
  grade = ordered(c("normal", "mild", "severe", "mild"), c("normal", "mild", "severe")),
  plot = 1:4,
  cage = as.character(c(7, 7, 8, 8)),
  weight = sort(c(2.5, 1, NA, 4), na.last = TRUE),
  treated = c(TRUE, FALSE, FALSE, TRUE),
  day = as.Date("2020-01-30") + 0:3,
  town = c("Malm\u00f6", iconv("Malm\u00f6", "UTF-8", "latin1"), "Lund", NA),
  row.names = colnames(counts)
)

ps <- phyloseq(otu_table(counts, taxa_are_rows = TRUE), sample_data(sheet), tax_table(ranks))
saveRDS(ps, "phyloseq.rds")
turned <- t(ps)
turned@sam_data <- ps@sam_data[4:1, ]
saveRDS(turned, "turned.rds", compress = "bzip2", version = 2)

assays <- list(logcounts = log1p(counts), counts = Matrix(counts, sparse = TRUE), doubled = 2 * counts)
se <- SummarizedExperiment(assays, colData = DataFrame(sheet), rowData = DataFrame(ranks))
metadata(se)$sequences <- as.raw(1:9)
saveRDS(se, "experiment.rds", compress = "xz")
saveRDS(as(se, "RangedSummarizedExperiment"), "ranged.rds")

helper <- compiler::cmpfun(function(x) { for (i in 1:2) x <- (x + 1) * (x + 1); function() stats::sd(x) })
loop <- new.env()
loop$itself <- loop
save(helper, loop, ps, sum, file = "workspace.RData")
save(ps, turned, file = "two.RData")
saveRDS(1:2e9, "sequence.rds")
