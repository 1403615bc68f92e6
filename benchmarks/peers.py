"""Running the peers in their own interpreters. Reading their input and loading their libraries is not timed."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
from anndata import AnnData
from scipy import sparse
from scipy.io import mmwrite

_R = """
if (!requireNamespace("{package}", quietly = TRUE)) quit(status = 3)
suppressMessages(library({package}))
table <- as.matrix(read.csv("{path}", header = FALSE))
y <- table[, 1] + 1; x <- table[, -1]; classes <- data.frame(class = factor(y))
cat(min(replicate(3, system.time(capture.output(suppressMessages(invisible({call}))))[["elapsed"]])))
"""

_SINGLER = """
if (!requireNamespace("SingleR", quietly = TRUE)) quit(status = 3)
suppressMessages({library(SingleR); library(Matrix)})
read <- function(name) {
  counts <- as(readMM(file.path(commandArgs(TRUE), paste0(name, ".mtx"))), "CsparseMatrix")
  rownames(counts) <- seq_len(nrow(counts))
  counts@x <- log1p(counts@x * rep(1e4 / colSums(counts), diff(counts@p)))
  list(logs = counts, labels = readLines(file.path(commandArgs(TRUE), paste0(name, ".txt"))))
}
train <- read("train"); test <- read("test")
training <- system.time(model <- trainSingleR(train$logs, train$labels, de.method = "wilcox", aggr.ref = TRUE))
classifying <- system.time(calls <- classifySingleR(test$logs, model)$labels)
cat(training[["elapsed"]], classifying[["elapsed"]], mean(calls != test$labels))
"""

_CELLTYPIST = """
import json, sys, time
import anndata, celltypist, numpy, scanpy, scipy.sparse

def read(name):
    adata = anndata.AnnData(scipy.sparse.load_npz(f"{sys.argv[1]}/{name}.npz"))
    scanpy.pp.normalize_total(adata, target_sum=1e4)
    scanpy.pp.log1p(adata)
    return adata, numpy.load(f"{sys.argv[1]}/{name}.npy").astype(str)

(train, labels), (test, truth) = read("train"), read("test")
start = time.perf_counter()
model = celltypist.train(train, labels, n_jobs=1)
trained = time.perf_counter()
calls = celltypist.annotate(test, model, majority_voting=sys.argv[2] == "majority_voting")
calls = calls.predicted_labels[sys.argv[2]].to_numpy(str)
print(json.dumps([trained - start, time.perf_counter() - trained, float((calls != truth).mean())]))
"""


def r_seconds(package: str, call: str, adata: AnnData, folder: Path, rscripts: list[str] | None) -> float:
    """Time R code on `x` (samples x genes), `y` and `classes`: the best of three, or NaN without the package."""
    path = folder / "peer.csv"
    np.savetxt(path, np.column_stack([adata.obs["label"].cat.codes, adata.X]), fmt="%d", delimiter=",")
    return _in_r(_R.format(package=package, path=path.as_posix(), call=call), folder, rscripts)[0]


def _in_r(code: str, folder: Path, rscripts: list[str] | None) -> list[float]:
    """Return the numbers that the first R with the right packages prints, or three NaN."""
    (script := folder / "peer.R").write_text(code)
    for rscript in filter(shutil.which, rscripts or ["Rscript"]):
        done = subprocess.run([rscript, script, folder], stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 3:
            done.check_returncode()
            return list(map(float, done.stdout.split()))
    return [np.nan] * 3


def singler_figures(train: AnnData, test: AnnData, folder: Path, rscripts: list[str] | None) -> list[float]:
    """Return the seconds that SingleR takes to train and to classify, and its error; NaN without it."""
    for name, adata in (("train", train), ("test", test)):
        mmwrite(folder / f"{name}.mtx", sparse.coo_array(adata.X.T, dtype=np.int32))
        np.savetxt(folder / f"{name}.txt", adata.obs["label"].to_numpy(str), fmt="%s")
    return _in_r(_SINGLER, folder, rscripts)


def celltypist_figures(
    train: AnnData, test: AnnData, folder: Path, python: str | None, *, majority_voting: bool = False
) -> list[float]:
    """Return the seconds that CellTypist takes to train and to annotate, and its error; NaN without it."""
    if python is None:
        return [np.nan] * 3
    for name, adata in (("train", train), ("test", test)):
        sparse.save_npz(folder / f"{name}.npz", sparse.csr_matrix(adata.X, dtype=np.float32), compressed=False)
        np.save(folder / f"{name}.npy", adata.obs["label"].to_numpy(str))
    column = "majority_voting" if majority_voting else "predicted_labels"
    done = subprocess.run([python, "-c", _CELLTYPIST, folder, column], capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])
