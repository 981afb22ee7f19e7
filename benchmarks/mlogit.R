# Called by probit.py. With FILE, it writes mlogit's Mode data there. Without, it fits the multinomial probit by GHK
# with 100 draws, and prints the log-likelihood.
# Usage: Rscript mlogit.R [FILE]
suppressMessages(library(mlogit))
data(Mode)
file <- commandArgs(trailingOnly = TRUE)
if (length(file)) {
  write.csv(Mode, file, row.names = FALSE)
} else {
  commutes <- dfidx(Mode, choice = "choice", varying = 2:9)
  cat(logLik(mlogit(choice ~ cost + time, commutes, probit = TRUE, R = 100, seed = 20)), "\n")
}
