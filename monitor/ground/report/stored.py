"""A report's findings, from what daemons stored."""

import time
from collections.abc import Sequence

from monitor.config import Config
from monitor.errors import UserError
from monitor.ground.maintenance import Maintenance
from monitor.ground.report.alert_charts import alert_charts
from monitor.ground.report.findings import MOST_CHARTED, Findings, most_urgent
from monitor.ground.trend import find_trends
from monitor.ground.trend.sources import from_stored
from monitor.service.store.journal import Stored


def stored_findings(
    config: Config, source: str, stored: Stored, maintenance: Sequence[Maintenance] = ()
) -> Findings:
    now, problems = time.time(), []
    alerts = most_urgent(stored.events(), stored.verdicts(), now)
    for alert in alerts[:MOST_CHARTED]:
        try:
            if kept := stored.kept(alert.first["id"]):
                alert.chart = alert_charts(config, kept.names, kept, alert.events, len(kept.t))
        except UserError as error:
            problems.append(f"The samples of {alert.first['id']}: {error}")
    flights, resets = from_stored(stored)
    trends = find_trends(config, flights, [*maintenance, *resets])
    if stored.damaged:
        problems.append(f"{stored.damaged} damaged records of the journal are left out.")
    return Findings(source, trends, alerts, problems, [], now)
