"""Fine-tuning on mood state, the next episode's severity and adherence, all at once.

With gradient surgery (PCGrad; Yu et al. 2020), no task's step may undo another's.
"""

from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from more_itertools import sliced
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from moodwatch.arrays import Int64s
from moodwatch.experiments.bdbert.corpus import Corpus, LabelledNote
from moodwatch.experiments.bdbert.masked_language import pad
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.loop import fit
from moodwatch.metrics import STATES
from moodwatch.models import SHARES, Split, TrainingSchedule
from moodwatch.models.bdnet import Losses, Task, split_into_chunks, sum_over_tokens, to_embedding

TASKS: tuple[Task, ...] = get_args(Task)
MIN_LABELS: dict[Split, int] = {"training": 10, "validation": 1, "test": 1}
MAX_CHUNKS_PER_NOTE = 8  # spread over a longer note, to bound a batch's memory
_CLASSES: dict[Task, int] = {"mood_state": len(STATES), "adherence": 2}


def reconcile(gradients: Tensor, rng: Generator) -> Tensor:
    """The sum of the rows, each less its parts that oppose another row, taken in random order."""
    total = torch.zeros_like(gradients[0])
    for task, gradient in enumerate(gradients):
        for index in rng.permutation(len(gradients)):
            other = gradients[index]
            if index != task and (overlap := gradient @ other) < 0:
                gradient = gradient - overlap / (other @ other) * other
        total += gradient
    return total


def backward_with_surgery(
    losses: Tensor, shared: Sequence[nn.Parameter], own: Sequence[nn.Parameter], rng: Generator
) -> None:
    """Sets the gradients from one loss a task. Parameters that are one task's `own` cannot conflict."""
    torch.autograd.backward(losses.sum(), inputs=own, retain_graph=True)
    by_task = [
        torch.autograd.grad(loss, shared, retain_graph=True, materialize_grads=True) for loss in losses
    ]
    total = reconcile(
        torch.stack([parameters_to_vector(g.contiguous() for g in task) for task in by_task]), rng
    )
    for parameter, part in zip(shared, torch.split(total, [p.numel() for p in shared]), strict=True):
        parameter.grad = part.view_as(parameter)


class NoteBatch(NamedTuple):
    tokens: Tensor
    attention: Tensor
    note_of_chunk: Tensor
    labels: Tensor  # a row a note and a column a task, with NaN for no label


def tasks_without_labels(corpus: Corpus) -> dict[Task, str]:
    """Each with the reason."""
    reasons: dict[Task, str] = {}
    for task in TASKS:
        labels = {split: _labels(corpus, split, task) for split in SHARES}
        if short := [split for split, needed in MIN_LABELS.items() if len(labels[split]) < needed]:
            found, needed = len(labels[short[0]]), MIN_LABELS[short[0]]
            reasons[task] = f"{found} {short[0]} notes have a label, and it needs {needed}"
        elif labels["training"].min() == labels["training"].max():
            reasons[task] = "every training note has the same label"
    return reasons


def _labels(corpus: Corpus, split: Split, task: Task) -> Tensor:
    return torch.tensor([note.labels[task] for note in corpus.labelled(split) if task in note.labels])


class Head(nn.Module):
    """Starts by predicting what is usual among the training labels, whatever the note says."""

    def __init__(self, width: int, classes: int | None, labels: Tensor) -> None:
        super().__init__()
        self.is_regression, self.mean, self.sd = classes is None, float(labels.mean()), float(labels.std())
        self.weight = nn.Parameter(torch.zeros(width, classes or 1))
        usual = (labels.long().bincount(minlength=classes) + 1).log() if classes else torch.zeros(1)
        self.bias = nn.Parameter(usual)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """The summed loss of the notes that have a label."""
        known = labels.isfinite()
        outputs, labels = (embeddings[known] @ self.weight + self.bias).float(), labels[known]
        if self.is_regression:
            return (outputs[:, 0] - (labels - self.mean) / self.sd).square().sum()
        return cross_entropy(outputs, labels.long(), reduction="sum")


class Tuner(nn.Module):
    """The heads read the embedding that BD-Net is given, not the [CLS] token, so that it is what improves."""

    def __init__(self, tokenizer: Any, encoder: Any, corpus: Corpus, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.tokenizer, self.encoder, self.tasks = tokenizer, encoder, tasks
        self.notes = {
            split: [note for note in corpus.labelled(split) if note.labels.keys() & tasks] for split in SHARES
        }
        width = encoder.config.hidden_size
        heads = (Head(width, _CLASSES.get(task), _labels(corpus, "training", task)) for task in tasks)
        self.heads = nn.ModuleList(heads).to(encoder.device)

    def tune(
        self,
        schedule: TrainingSchedule,
        rng: Generator,
        on_progress: StageProgress,
        checkpoint: Path | None,
    ) -> dict[Task, Losses]:
        notes, size = self.notes["training"], schedule.batch_size
        shared, own = list(self.encoder.parameters()), list(self.heads.parameters())
        before, counts = self._held_out_losses("test", size)
        fit(
            self,
            schedule,
            lambda: self._batches([notes[index] for index in rng.permutation(len(notes))], size),
            lambda batch: self._summed_losses(batch) / batch.labels.isfinite().sum(0).clamp(min=1),
            lambda: float(self._held_out_losses("validation", size)[0].sum()),
            on_progress,
            backward=lambda losses: backward_with_surgery(losses, shared, own, rng),
            checkpoint=checkpoint,
            rng=rng,
        )
        after, _ = self._held_out_losses("test", size)
        return {
            task: Losses(before=float(before[at]), after=float(after[at]), examples=int(counts[at]))
            for at, task in enumerate(self.tasks)
        }

    @torch.no_grad()
    def _held_out_losses(self, split: Split, size: int) -> tuple[Tensor, Tensor]:
        """Each task's mean loss, and its number of notes."""
        self.eval()
        batches = self._batches(self.notes[split], size)
        parts = [
            torch.stack([self._summed_losses(batch), batch.labels.isfinite().sum(0)]) for batch in batches
        ]
        totals, counts = torch.stack(parts).sum(0)
        return totals / counts, counts

    def _summed_losses(self, batch: NoteBatch) -> Tensor:
        sums = sum_over_tokens(self.encoder, batch.tokens, batch.attention).float()
        totals = sums.new_zeros(len(batch.labels), sums.shape[1]).index_add(0, batch.note_of_chunk, sums)
        embeddings = to_embedding(totals)
        return torch.stack(
            [head(embeddings, labels) for head, labels in zip(self.heads, batch.labels.T, strict=True)]
        )

    def _batches(self, notes: Sequence[LabelledNote], size: int) -> Iterator[NoteBatch]:
        for batch in sliced(notes, size):
            chunks = [(row, tokens) for row, note in enumerate(batch) for tokens in self._chunks(note.text)]
            parts = (
                pad((tokens for _, tokens in chunks), self.tokenizer.pad_token_id),
                pad(np.ones_like(tokens) for _, tokens in chunks),
                torch.tensor([row for row, _ in chunks]),
                torch.tensor([[note.labels.get(task, nan) for task in self.tasks] for note in batch]),
            )
            yield NoteBatch(*(part.to(self.encoder.device) for part in parts))

    def _chunks(self, text: str) -> list[Int64s]:
        chunks = split_into_chunks(self.tokenizer, text)["input_ids"]
        kept = np.unique(np.linspace(0, len(chunks) - 1, MAX_CHUNKS_PER_NOTE).round().astype(int))
        return [np.array(chunks[index]) for index in kept]
