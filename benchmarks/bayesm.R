# Called by bayes.py. It writes bayesm's camera data to FOLDER, and the draws of each mean and spread that
# rhierMnlRwMixture gives under its default prior. It prints the sampler's CPU seconds.
# Usage: Rscript bayesm.R FOLDER ITERATIONS SEED
library(bayesm)
given <- commandArgs(trailingOnly = TRUE)
data(camera)

tables <- Map(function(person, id) {
  rows <- expand.grid(alt = 1:5, task = seq_along(person$y))
  data.frame(id, rows, picked = as.integer(rows$alt == person$y[rows$task]), person$X)
}, camera, seq_along(camera))
write.csv(do.call(rbind, tables), file.path(given[1], "camera.csv"), row.names = FALSE)

set.seed(as.integer(given[3]))
sink(nullfile())
spent <- system.time(run <- rhierMnlRwMixture(
  Data = list(lgtdata = camera, p = 5), Prior = list(ncomp = 1), Mcmc = list(R = as.integer(given[2]), keep = 5, nprint = 0)
))
sink()

moments <- vapply(run$nmix$compdraw, function(draw) {
  c(draw[[1]]$mu, sqrt(colSums(solve(draw[[1]]$rooti)^2)))
}, numeric(20))
write.csv(t(moments), file.path(given[1], "bayesm.csv"), row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]])
