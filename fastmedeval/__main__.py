"""The `fastmedeval` command."""

import sys


def main() -> None:
    """Run the command line, or say what it needs."""
    try:
        from fastmedeval.cli.app import app

        app(prog_name="fastmedeval")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}. The command line needs: pip install 'fastmedeval[cli]'")


if __name__ == "__main__":
    main()
