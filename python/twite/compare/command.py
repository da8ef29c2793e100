"""Times models in Twite and its peers, checks their answers, and gives one table.

With no models it takes the built-in suite. A cell without a figure has a reason.
"""

import argparse
import sys
from datetime import datetime, timezone

from .. import __version__
from . import journal, matrix, options, remote, report
from .options import Option, Values
from .results import LOCAL, Results, UsageError
from .runtimes import FORMATS
from .scheduler import Scheduler

PREPARE = Option("prepare", "only make the models' files, and list them", shape="switch")
GROUPS = {
    "the matrix": matrix.MATRIX,
    "inputs and accuracy": matrix.INPUTS,
    "method": [*matrix.METHOD, PREPARE],
    "phones and boards": remote.OPTIONS,
    "results": journal.OPTIONS + report.OPTIONS,
}


def read_settings(arguments: list[str]) -> Values:
    epilog = f"Other commands, each with its own --help: {', '.join(report.COMMANDS)}."
    parser = argparse.ArgumentParser("twite-compare", description=__doc__, epilog=epilog)
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument(
        "file", nargs="?", type=options.path, metavar="FILE.toml", help="has flags as its keys"
    )
    for title, group in GROUPS.items():
        options.add_flags(parser, title, group)
    flags = parser.parse_args(arguments)
    if flags.file and flags.file.suffix[1:] in FORMATS:
        raise UsageError(f"{flags.file} is no TOML file: a model goes after --models")
    return options.resolve([o for group in GROUPS.values() for o in group], flags, flags.file)


def _list_files(scheduler: Scheduler) -> int:
    files = scheduler.prepare()
    lines = (f"{c.model}\t{c.precision}\t{c.runtime}\t{file}" for c, file in files.items())
    print("\n".join(dict.fromkeys(lines)))
    return int(all(isinstance(file, Exception) for file in files.values()))


def run(arguments: list[str]) -> int:
    if arguments and arguments[0] in report.COMMANDS:
        return report.COMMANDS[arguments[0]](arguments[1:])
    values = read_settings(arguments)
    others = remote.make_devices([name for name in values["devices"] if name != LOCAL], values)
    plan = matrix.make_plan(values, others)
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    results = Results([*plan.cells], next(iter(plan.adapters)), method=plan.facts, started=now)
    if values["prepare"]:
        return _list_files(Scheduler(plan, results, report.make_observer()))
    file = journal.results_file(values, results, plan.cache)
    report.check_targets(values, file)
    journal.take_up(file, results, values)
    Scheduler(plan, results, journal.Journal(file, report.make_observer())).run()
    print(f"The results are in {file}", file=sys.stderr)
    report.export(results, values)
    report.show(results)
    return 0 if any(results.outcomes[cell].figures for cell in plan.cells) else 1
