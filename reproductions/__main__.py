"""Run the papers' studies, and judge their claims."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm import trange

from reproductions import rahman2019, zararsiz2017, zhu2021
from reproductions.report import section
from reproductions.study import OWN_COHORTS, Cohorts, Run, Study

STUDIES = [*zhu2021.STUDIES, *rahman2019.STUDIES, *zararsiz2017.STUDIES]


def measure(study: Study, cohorts: Cohorts, mode: str, repeats: int | None) -> pd.DataFrame:
    """Return a row for each repeat, setting and method."""
    full, cohort = mode == "full", cohorts.load(study.cohort)
    repeats = repeats or (study.full_repeats if full else study.quick_repeats)
    return pd.DataFrame(
        {"mode": mode, "repeat": repeat} | row
        for repeat in trange(repeats, desc=study.name, leave=False, disable=None)
        for row in study.measure(Run(repeat, full, cohort))
    )


def _parser() -> argparse.ArgumentParser:
    names = ", ".join(study.name for study in STUDIES)
    parser = argparse.ArgumentParser("python -m reproductions", description=__doc__, epilog=f"Studies: {names}.")
    parser.add_argument("studies", nargs="*", help="names, or their beginnings such as 2021 (default: all)")
    parser.add_argument("--mode", choices=("quick", "full"), default="quick", help="full has the papers' repeats")
    parser.add_argument("--repeats", type=int, help="instead of the mode's own number")
    for name in OWN_COHORTS:
        parser.add_argument(f"--{name}", type=Path, metavar="H5AD", help=f"raw counts of the {name} cohort")
    parser.add_argument("--label-key", default="label", help="the column of obs with those files' classes")
    parser.add_argument("--group-key", help="the column of obs with their patients, none of whom is then on both sides")
    parser.add_argument("-o", "--output", type=Path, help="a folder for each study's .csv and .md")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in that folder")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Files and options are checked before the first study starts, since a run can take days."""
    parser = _parser()
    options = parser.parse_args(arguments)
    for start in options.studies:
        if not any(study.name.startswith(start) for study in STUDIES):
            parser.error(f"no study's name begins with {start!r}. {parser.epilog}")
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats is at least 1.")
    paths = {name: path for name in OWN_COHORTS if (path := getattr(options, name))}
    cohorts = Cohorts(paths, options.label_key, options.group_key)
    studies = [study for study in STUDIES if study.name.startswith(tuple(options.studies) or "")]
    runnable = [study for study in studies if cohorts.has(study.cohort)]
    if not runnable:
        parser.error(f"{studies[0].name} needs --{studies[0].cohort}.")
    try:
        for name in dict.fromkeys(study.cohort for study in runnable):
            cohorts.load(name)
        if options.output:
            files = [options.output / f"{study.name}.{kind}" for study in runnable for kind in ("csv", "md")]
            if not options.overwrite and (taken := [path for path in files if path.exists()]):
                parser.error(f"{taken[0]} exists. Give another --output, or --overwrite.")
            options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    for study in studies:
        if study not in runnable:
            print(f"## {study.title}\n\nNot run: it needs --{study.cohort}.\n")
            continue
        table = measure(study, cohorts, options.mode, options.repeats)
        if options.output:
            table.to_csv(options.output / f"{study.name}.csv", index=False)
        print(text := section(study, table), flush=True)
        if options.output:
            (options.output / f"{study.name}.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
