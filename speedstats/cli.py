"""The `speedstats` command."""

import click

import ingest.jobs.command_line
from speedstats.launch import dashboard, demo


class _Commands(click.Group):
    """Loads most commands only when one is needed, because Polars and NumPy are slow to import."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self.list_commands(ctx)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        from speedstats.commands import COMMANDS
        from speedstats.experiments.clone_commands import bisect, measure
        from speedstats.gate.gate_command import gate_command
        from speedstats.sync.sync_command import sync

        for command in (measure, bisect, sync, *COMMANDS, gate_command):
            self.add_command(command)
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[dashboard, demo, *ingest.jobs.command_line.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="speedstats")
def main() -> None:
    """Performance history, verdicts and culprits from your benchmark figures.

    Start with `speedstats dashboard`, which shows a real sample, or with `speedstats measure` in a clone.
    """
