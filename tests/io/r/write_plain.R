# Writes the made-up files in this folder that need no package.
seqtab <- matrix(c(0:10, 40L), nrow = 4, byrow = TRUE)
dimnames(seqtab) <- list(paste0("S", 1:4), strrep(c("ACGT", "CCGT", "GCGT"), 20))
taxa <- cbind(Family = "Lachnospiraceae", Genus = c("Dorea", "Dorea", NA))
rownames(taxa) <- colnames(seqtab)
saveRDS(seqtab, "seqtab.rds")
saveRDS(taxa, "taxa.rds")

counts <- t(seqtab)
rownames(counts) <- c("t1", "t2", "t3")
frame <- as.data.frame(counts)
tibble <- data.frame(taxon = rownames(counts), counts, row.names = NULL)
long <- data.frame(OTU = rownames(counts), Sample = rep(colnames(counts), each = 3), Abundance = c(counts))
factors <- transform(frame, S4 = factor(S4))
samples <- data.frame(soil = factor(c("wet", "dry")), weight = c(1.125, 2.5, NA, 1 / 3), row.names = colnames(counts))
save(seqtab, frame, tibble, long, factors, samples, file = "dada2.RData")

# The slots of a SummarizedExperiment that skda reads.
slots <- function(...) structure(list(), ...)
assays <- list(present = counts > 0, counts = factors, orthologs = 2 * counts, words = transform(frame, S1 = "few"))
columns <- list(
  day = as.POSIXct(c("2020-01-30", "2020-07-30", "1960-01-01", "2020-01-30"), tz = "Pacific/Auckland"),
  time = as.POSIXct(rep(c("2020-01-30 23:30", "2020-07-30 23:30"), 2), tz = "America/New_York"),
  end = as.Date(c("9999-12-31", "2020-01-30", NA, "2020-01-30")) + c(0, 0, 0, Inf)
)
study <- slots(
  assays = slots(data = slots(listData = assays)),
  colData = slots(rownames = colnames(counts), listData = columns),
  NAMES = rownames(counts)
)
deep <- Reduce(function(tree, leaf) list(tree, leaf), 1:2000)
positions <- 1:2e9
file <- bzfile("untidy.RData", "wb", compression = 6)
save(deep, positions, study, file = file)
close(file)
