"""Writes all of a run's outputs, and the one checkpoint that counts on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jax import Array

from ..errors import InputError
from ..model import Model
from ..parallel.blocks import Blocks
from .checkpoint import Checkpoints, Manifest
from .checksums import Checked
from .description import format_version
from .identity import identity_of, require_resumable, stored_outline
from .run_folder import RunFolder
from .shares import Share
from .writer import REPLACE, OutputWriter, Start


class RunWriter:
    """Every process calls every method. The first output holds the checkpoint."""

    def __init__(
        self, paths: Sequence[Path], model: Model, blocks: Blocks, given_step: int | None = None
    ) -> None:
        self._model, self.path = model, paths[0]
        self._outline, self._identity = stored_outline(model), identity_of(model)
        self.outputs = [
            OutputWriter(path, model, number, blocks, self._identity)
            for number, path in enumerate(paths)
        ]
        self.checkpoints = Checkpoints(RunFolder(self.path), blocks)
        self.manifest: Manifest | None = None
        """Of the latest checkpoint."""
        self.given_step = given_step
        """That of the first record, if this run or one that it resumes was given a state."""

    def claim(self, overwrite: bool, resume: bool) -> None:
        """Lock the outputs, find the checkpoint to go on from, or refuse. This changes nothing."""
        existing = [output.lock(overwrite or resume) for output in self.outputs]
        if resume:
            self.manifest = self.outputs[0].inspecting(lambda: self._find_checkpoint(existing))
        if self.manifest and (self.given_step, self.manifest.given_step) != (None, None):
            self.given_step = self.manifest.given_step or 0
        version = format_version(self._model, self.given_step is not None)
        for number, output in enumerate(self.outputs):
            earlier = self.manifest.for_output(number) if self.manifest else None
            output.prepare(self.given_step or 0, version, self.checkpoints, earlier)

    def _find_checkpoint(self, existing: Sequence[bool]) -> Manifest | None:
        if manifest := self.checkpoints.latest():
            require_resumable(self._model, manifest, self.path)
            return manifest
        for output, exists in zip(self.outputs, existing, strict=True):
            if exists and not existing[0]:
                cause = (
                    f"{output.path} exists already, but {self.path} with its checkpoint does not"
                )
                raise InputError(cause, f"Put that back. {REPLACE}")
            if exists:
                output.require_same_run()
        return None

    def release(self) -> None:
        for output in reversed(self.outputs):  # an earlier one may have made a later one's folder
            output.release()

    def begin(self, start: Start, masks: Mapping[str, Array]) -> None:
        """Make room for the records, and write the state's `masks`."""
        unwritten = [output.unwritten_masks(masks) for output in self.outputs]
        if self.manifest:
            # The checkpoint's own step is written again, so it must no longer count on that.
            step = self.manifest.step
            parts = [output.part_before(step) for output in self.outputs]
            self.manifest = self.checkpoints.commit(self.manifest.with_parts(parts))
        for output, shares in zip(self.outputs, unwritten, strict=True):
            output.begin(start, shares)

    def save(
        self,
        step: int,
        time: float,
        shares: Iterable[Share],
        data: dict[str, Checked],
        numbers: dict[str, float],
    ) -> None:
        """Save a checkpoint, once all the output up to its step is on the disk."""
        manifest = Manifest(
            step,
            time,
            records=0,
            identity=self._identity,
            model=self._outline,
            pieces=[],
            data=data,
            reports=numbers,
            given_step=self.given_step,
        ).with_parts([output.flushed_part(step) for output in self.outputs])
        if self.manifest and self.manifest.step == step:
            self.manifest = self.checkpoints.commit(replace(manifest, pieces=self.manifest.pieces))
        else:
            self.manifest = self.checkpoints.save(manifest, shares)
