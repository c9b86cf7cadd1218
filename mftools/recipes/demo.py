"""A first result, with no data of one's own."""

from pathlib import Path

from mftools.errors import UsageError
from mftools.recipes.run import run
from mftools.stages.files import write_files

_PACKAGE = Path(__file__).parent.parent
_RECIPE = "demo.toml"


def demo(*, out: Path = Path("mftools-demo")) -> str:
    """Run both methods and their controls on the bundled synthetic sample, and write a report.

    The sample and the recipes are copied beside the report, ready to be changed and run again.

    Args:
        out: The folder to write. Copies that are already there are used as they are.

    Example:
        mftools demo --out first-try
    """
    if out.exists() and not (out / _RECIPE).exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} holds other files; name a new folder with --out")
    # A wheel carries the sample inside the package; a checkout has it beside.
    samples = next(
        path for path in (_PACKAGE / "data_samples", _PACKAGE.parent / "data_samples") if path.is_dir()
    )
    absent = [file for file in sorted(samples.iterdir()) if file.is_file() and not (out / file.name).exists()]
    write_files({out / file.name: file.read_bytes() for file in absent})
    run(out / _RECIPE)
    return f"{(out / 'report.html').resolve()}\n"
