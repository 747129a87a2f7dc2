"""Teaches one small network to say what an ensemble says, for sites with no GPU."""

from dataclasses import replace

import numpy as np

from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.cohort import split_study
from moodwatch.experiments.bdnet.fitting import fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import TEACHER, Answers
from moodwatch.experiments.bdnet.job import Job
from moodwatch.experiments.bdnet.train import write_calibrated
from moodwatch.models import Bundle, claim_folder
from moodwatch.models.bdnet import BdNetManifest, Model, NoteEmbedder, window_type


def distill(job: Job, teacher: Bundle[BdNetManifest]) -> BdNetManifest:
    """`job`'s preset is the `student_of` the teacher's."""
    if job.out.resolve() == teacher.folder.resolve():
        raise InputError(job.out, "is the teacher's own folder; name another for the student")
    taught = teacher.manifest
    NoteEmbedder(taught.preset.text_encoder, taught.text_fingerprint).check()
    # Whoever the teacher learned from cannot test the student.
    splits = split_study(job.study, job.seed)
    splits |= {name: split for name, split in taught.provenance.splits.items() if name in splits}
    with job.workspace(teacher.name) as work:
        claim_folder(job.out, BdNetManifest)
        data = as_teacher_reads = job.dataset(splits, work / "weeks")
        if window_type(taught.preset.architecture) != window_type(job.preset.architecture):
            finer = replace(job, preset=replace(job.preset, architecture=taught.preset.architecture))
            as_teacher_reads = finer.dataset(splits, work / "teacher's weeks")
        every = np.arange(len(data.days))
        logits = member_logits(
            Model.restore(teacher), as_teacher_reads, every, job.progress("Asking the teacher")
        )
        forecast = logits.forecast(taught.scaling)
        unseen = job.unseen_inputs(data)
        student, _ = fit_members(
            data, job.preset, unseen, job.seed, work / "members", job.progress("Training"), forecast
        )
        origin = job.provenance(splits).taught_by(taught.provenance.fitted_on, taught.provenance.simulated)
        on_test_days = logits.among(data.rows("test")).forecast(taught.scaling)
        rivals = {TEACHER: Answers.of(on_test_days, taught.thresholds)}
        return write_calibrated(job, data, student, origin, teacher.name, rivals)
