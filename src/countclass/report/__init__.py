"""The HTML report. `cc.io.write_report` is the way in."""

from countclass.report._blocks import with_interval
from countclass.report._write import write_report

__all__ = ["with_interval", "write_report"]
