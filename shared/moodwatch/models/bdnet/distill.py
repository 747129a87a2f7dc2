"""Teaches one small network to say what an ensemble says, for sites with no GPU."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from moodwatch.errors import InputError
from moodwatch.models.bdnet.cohort import split_study
from moodwatch.models.bdnet.fitting import fit_members
from moodwatch.models.bdnet.held_out import TEACHER, Answers
from moodwatch.models.bdnet.inputs import window_type
from moodwatch.models.bdnet.job import Job
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.model import load_model
from moodwatch.models.bdnet.presets import student_of
from moodwatch.models.bdnet.text import NoteEmbedder
from moodwatch.models.bdnet.train import write_calibrated
from moodwatch.models.bundles import Provenance, claim_folder


def distill(job: Job, teacher_bundle: Path) -> BdNetManifest:
    """The student's preset follows from the teacher's, and takes the place of `job`'s."""
    if job.out.resolve() == teacher_bundle.resolve():
        raise InputError(job.out, "is the teacher's own folder; name another for the student")
    teacher, taught, teacher_name = load_model(teacher_bundle)
    NoteEmbedder(taught.preset.text_encoder, taught.text_fingerprint).check()
    job = replace(job, preset=student_of(taught.preset))
    # Whoever the teacher learned from cannot test the student.
    splits = split_study(job.study, job.seed)
    splits |= {name: split for name, split in taught.provenance.splits.items() if name in splits}
    with job.workspace(teacher_name) as work:
        claim_folder(job.out)
        data = as_teacher_reads = job.dataset(splits, work / "weeks")
        if window_type(taught.preset.architecture) != window_type(job.preset.architecture):
            finer = replace(job, preset=replace(job.preset, architecture=taught.preset.architecture))
            as_teacher_reads = finer.dataset(splits, work / "teacher's weeks")
        every = np.arange(len(data.days))
        logits = teacher.logits(as_teacher_reads, every, job.progress("Asking the teacher"))
        forecast = logits.forecast(taught.scaling)
        unseen = job.unseen_inputs(data)
        student, _ = fit_members(
            data, job.preset, unseen, job.seed, work / "members", job.progress("Training"), forecast
        )
        origin = Provenance.of(
            job.study.path.resolve().name, job.study.is_simulated, job.seed, splits
        ).taught_by(
            taught.provenance.training_patients + taught.provenance.validation_patients,
            taught.provenance.simulated,
        )
        on_test_days = logits.among(data.rows("test")).forecast(taught.scaling)
        rivals = {TEACHER: Answers.of(on_test_days, taught.thresholds)}
        return write_calibrated(job, data, student, origin, teacher_name, rivals)
