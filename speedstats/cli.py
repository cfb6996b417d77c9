"""The `speedstats` command."""

import click

import ingest.jobs.command_line
from speedstats.launch import dashboard, demo


class _Commands(click.Group):
    """Loads `speedstats.commands` only when needed: its libraries take half a second to import."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self.list_commands(ctx)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        from speedstats.commands import COMMANDS
        from speedstats.experiments.clone_commands import bisect, measure
        from speedstats.gate import gate

        for command in (*COMMANDS, measure, bisect, gate):
            self.add_command(command)
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[dashboard, demo, *ingest.jobs.command_line.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="speedstats")
def main() -> None:
    """Performance history, verdicts and culprits from the benchmark comments on pull requests.

    Start with `speedstats dashboard`, which shows a real sample, and `speedstats ingest`.
    """
