"""Skip a retraining when the data and the study are as they were at the last decision."""

from dataclasses import replace
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.preflight import LoadedTable
from setpoint.results.folder import choose_folder, inputs_of, publish, staging, written_by_retrain
from setpoint.results.manifest import copy_files, damaged_files, manifest, summary_in
from setpoint.results.summary import Summary
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints
from setpoint.retraining.identity import registry_state
from setpoint.retraining.outcome import UNCHANGED
from setpoint.study.schema import Study
from setpoint.tracking.champion import fetch_results


def unchanged(study: Study, loaded: LoadedTable, out: Path | None) -> Path | None:
    """A folder with the last results, or None if there is something to decide. Call it under the study's lock."""
    registry, current = registry_state(study.name), Current.of(study.name, inputs_of(study))
    if out and out.is_relative_to(current.folder):
        raise InputError(f"--out {out} is where the current recommendation is kept. Choose another folder.")
    current.follow(registry)
    waiting = registry.record.waiting  # if its files are lost, they are made again
    is_lost = waiting and (summary_in(current.folder).get("run_id") != waiting or damaged_files(current.folder))
    if is_lost or registry.record.fingerprints != fingerprints(study, loaded).fingerprints:
        current.require_replaceable(written_by_retrain(study))  # before any training
        return None
    out = out or choose_folder(current.home / UNCHANGED, (), current.inputs)  # an idle schedule must not fill the disk
    with staging(out) as draft:
        if waiting:
            copy_files(manifest(current.folder), current.folder, draft)
        else:
            fetch_results(registry.results, draft)
        last = Summary.from_document(summary_in(draft))
        reason = "The data and the study are as they were at the last decision."
        if registry.record.withdrawn:
            reason += f" Version {registry.version} is the champion by a rollback."
        elif last.reason:
            reason += f" That was: {last.decision}. {last.reason}"
        summary = replace(last, drift=None, recent=None, duel=None, new_rows=None).captioned(loaded.captions)
        replace(summary, decision=UNCHANGED, reason=reason, moved=[], data_hash=loaded.digest).write(draft)
        return publish(draft, out, study.name)
