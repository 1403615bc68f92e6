"""The inputs of the benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import countclass as cc

_CELLS_PER_STEP = 10_000


def bulk(n_samples: int, n_genes: int, rng: int = 0) -> AnnData:
    """Simulate a two-class bulk cohort, with two covariates that have no effect."""
    adata = cc.datasets.simulate(n_samples=n_samples, n_genes=n_genes, dispersion=0.2, zero_inflation=0.0, rng=rng)
    generator = np.random.default_rng(rng)
    adata.obs["age"] = generator.normal(60, 10, n_samples)
    adata.obs["sex"] = pd.Categorical(generator.choice(["f", "m"], n_samples))
    return adata


def _cell_blocks(n_cells: int, held_out: bool, rng: int) -> Iterator[AnnData]:
    """Resample pbmc_facs with fresh Poisson noise. Training and held-out cells come from different source cells."""
    source = cc.datasets.pbmc_facs()
    source = source[(np.random.default_rng(0).random(source.n_obs) < 0.3) == held_out].copy()
    generator = np.random.default_rng([rng, held_out])
    for first in range(0, n_cells, _CELLS_PER_STEP):
        rows = generator.integers(source.n_obs, size=min(_CELLS_PER_STEP, n_cells - first))
        counts = sparse.csr_matrix(source.X[rows], dtype=np.float32)
        # Twice the depth makes up for the genes that the noise sets to zero.
        counts.data = generator.poisson(2 * counts.data).astype(np.float32)
        counts.eliminate_zeros()
        obs = source.obs[["label"]].iloc[rows].set_axis([f"cell{first + row}" for row in range(len(rows))])
        yield AnnData(counts, obs=obs, var=source.var[[]])


def cells(n_cells: int, *, held_out: bool = False, rng: int = 0) -> AnnData:
    """Return resampled cells in memory: 16,791 genes and 10 classes."""
    return ad.concat(list(_cell_blocks(n_cells, held_out, rng)))


def write_cells(n_cells: int, path: Path, compression: str | None = None) -> None:
    """Write resampled cells to an h5ad file, a block at a time."""
    tables = []
    with h5py.File(path, "w") as file:
        for block in _cell_blocks(n_cells, False, 0):
            if tables:
                ad.io.sparse_dataset(file["X"]).append(block.X)
            else:
                ad.io.write_elem(
                    file, "X", block.X, dataset_kwargs={"indptr_dtype": np.int64, "compression": compression}
                )
            tables.append(block.obs)
        ad.io.write_elem(file, "obs", pd.concat(tables))
        ad.io.write_elem(file, "var", block.var)
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
