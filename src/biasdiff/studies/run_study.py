"""The verb `study`."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from biasdiff.core import printable
from biasdiff.core.options import declared, verb
from biasdiff.core.outputs import note_inputs
from biasdiff.core.progress import say
from biasdiff.core.spelling import spelled
from biasdiff.models.options import DeviceOptions
from biasdiff.models.server.address import Address, key_for
from biasdiff.results.phrasing import counted
from biasdiff.runner.options import StoreOptions
from biasdiff.store import Store
from biasdiff.studies import worker
from biasdiff.studies.cell_plan import plan_cells, states_of
from biasdiff.studies.cluster import ray_workers
from biasdiff.studies.design import Design
from biasdiff.studies.forecast import forecast
from biasdiff.studies.inputs import InputResolver
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.pilot import pilot_of
from biasdiff.studies.scheduler import Workers, run_cells
from biasdiff.studies.study_file import read_design
from biasdiff.studies.study_options import StudyCall, file_spelling
from biasdiff.studies.study_result import Study
from biasdiff.studies.workspace import Workspace


@verb(StudyCall)
def study(call: StudyCall) -> Study:
    """Run the cells of a study that are not in the store yet. A cell that fails is recorded, and the rest go on.

    `file` is a TOML file, or the name of an included study such as "smoke".
    """
    design = read_design(call.file, [os.fspath(model) for model in call.models()], call.only)
    note_inputs(design.files())  # Other processes may be the ones to read them.
    _check_keys(design, call.api_key_env)
    design = pilot_of(design) if call.pilot else design
    ledger, inputs = Ledger(Path(Store(call.store or None).root)), InputResolver(download=not call.dry_run)
    options = {name: getattr(call, name) for name in declared(DeviceOptions) | declared(StoreOptions)}
    workspace = Workspace(ledger, options, file_spelling())
    with contextlib.ExitStack() as stack:
        stack.enter_context(spelled(workspace.spelling))
        if call.dry_run:
            cells = plan_cells(design, inputs)
            states = states_of(cells, ledger, call.reuse)
            return Study(design, tuple(cells), states, ledger, forecast(design, cells, states, inputs))
        ledger.prepare()
        stack.callback(worker.release)
        workers = stack.enter_context(ray_workers(workspace, call)) if call.ray else partial(worker.do_next, workspace)
        pilot = None
        if design.pilot:
            # Its weights may be the study's own, and its tables have the names of larger ones.
            pilot = _run(pilot_of(design), InputResolver(download=True), workers, ledger, call, drop=False)
            for sentence in pilot.sheets[0].sentences if call.progress else ():
                say(printable(f"Pilot: {sentence}"))
        finished = replace(_run(design, inputs, workers, ledger, call, call.drop_weights), pilot=pilot)
    for key in {cell.key for cell in pilot.cells} - finished.states.keys() if pilot and call.drop_weights else ():
        ledger.drop(key)
    return finished


def _run(design: Design, inputs: InputResolver, workers: Workers, ledger: Ledger, call: StudyCall, drop: bool) -> Study:
    cells = plan_cells(design, inputs)
    kept = {cell.key for cell in cells if cell.makes_weights and ledger.has_weights(cell.key)}
    states = run_cells(cells, states_of(cells, ledger, call.reuse), workers, ledger, drop, call.progress)
    if (gone := sum(not ledger.has_weights(key) for key in kept)) and call.progress:
        say(f"Also removed the weights of {counted(gone, 'training')} that an earlier run had left in the store.")
    return Study(design, tuple(cells), states, ledger)


def _check_keys(design: Design, named: Sequence[str]) -> None:
    """Each cell opens its server alone, so only here can it be seen that one key would go to several."""
    servers = [Address.parse(model.name) for model in design.models.values() if model.is_server]
    for server in servers:
        key_for(server, named, {other.host for other in servers})
