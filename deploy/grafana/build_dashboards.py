"""Builds the dashboards. Run `python deploy/grafana/build_dashboards.py` after a change here."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

FOLDER = Path(__file__).with_name("dashboards")
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

# Grafana escapes a name for a regular expression, but not for a PromQL string. A raw string needs
# no more than that, unless the name holds a backtick, so such names are not offered.
STREAM = "stream=~`${stream:regex}`"
ITEM = "item=~`${item:regex}`"
ITEM_NAMES = f'label_values(rankdrift_item_rank{{{STREAM}, item!~".*`.*"}}, item)'
STREAM_NAMES = (
    'label_values({__name__=~"rankdrift_(consensus_events|prediction_events|mixture_rankings)", '
    'stream!~".*`.*"}, stream)'
)


def of_stream(metric: str, by: str = "", where: str = "") -> str:
    """One line, whichever instance holds the stream."""
    selector = ", ".join(filter(None, [STREAM, where]))
    return f"max{f' by ({by})' if by else ''} (rankdrift_{metric}{{{selector}}})"


def rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate(rankdrift_{counter}_total[$__rate_interval]))"


def of_processes(expression: str) -> str:
    return f"{expression} and on (job, instance) (rankdrift_ready or rankdrift_refit_partitions)"


def with_queries(panel: Any, title: str, description: str, queries: dict[str, str]) -> Any:
    panel.title(title).description(description).datasource(SOURCE)
    for letter, (legend, expression) in zip("ABCDEF", queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).expr(expression).legend_format(legend)
        panel.with_target(query.instant() if isinstance(panel, stat.Panel) else query.range())
    return panel


def chart(
    title: str, description: str, queries: dict[str, str], unit: str = "short", span: int = 8
) -> timeseries.Panel:
    """A line for each query, by its legend."""
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    panel = timeseries.Panel().span(span).height(8).unit(unit).axis_soft_min(0)
    return with_queries(panel.legend(legend).tooltip(tooltip), title, description, queries)


def figure(title: str, description: str, expression: str, unit: str = "short") -> stat.Panel:
    panel = (
        stat.Panel()
        .span(6)
        .height(4)
        .unit(unit)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(options.BigValueColorMode.NONE)
        .graph_mode(options.BigValueGraphMode.NONE)
    )
    return with_queries(panel, title, description, {title: expression})


def new_dashboard(name: str, panels: list[Any]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("rankdrift").type(model.DashboardLinkType.DASHBOARDS)
    board = (
        dashboard.Dashboard(f"rankdrift: {name}")
        .uid(f"rankdrift-{name}")
        .tags(["rankdrift"])
        .time("now-15m", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["rankdrift"]).keep_time(True))
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Source").type("prometheus")
        )
    )
    for number, panel in enumerate(panels, start=1):
        board.with_panel(panel.id(number))
    return board


def ranks_chart() -> timeseries.Panel:
    # Grafana cannot turn an axis over, so ranks are drawn below zero to put the best on top.
    return (
        chart(
            "Leading items",
            "Each item's place in the consensus. The top line, at −1, is first.",
            {"{{item}}": of_stream("item_rank", by="item")},
            span=24,
        )
        .height(10)
        .decimals(0)
        .transform(options.GraphTransform.NEGATIVE_Y)
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .line_width(2)
    )


def bounded_chart(
    title: str, description: str, metric: str, by: str, name: str, where: str = "", **looks: Any
) -> Any:
    """A line for each estimate, between its dashed bounds."""
    queries = {
        f"{name}{suffix}": of_stream(metric, by=by, where=f'bound="{bound}"{where and ", "}{where}')
        for bound, suffix in {"estimate": "", "lower": " lower", "upper": " upper"}.items()
    }
    bound_style = [
        model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [4, 4]}),
        model.DynamicConfigValue("custom.lineWidth", 1),
        model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": "#8e8e8e"}),
        model.DynamicConfigValue(
            "custom.hideFrom", {"legend": True, "tooltip": False, "viz": False}
        ),
    ]
    panel = chart(title, description, queries, **looks).line_width(2)
    return panel.override_by_query("B", bound_style).override_by_query("C", bound_style)


def scores_chart() -> timeseries.Panel:
    description = "The scores of the items chosen above, each within its dashed 95% interval."
    return (
        bounded_chart("Scores", description, "item_score", "item", "{{item}}", where=ITEM, span=24)
        .height(10)
        .axis_soft_min(None)
    )


def camps_chart() -> timeseries.Panel:
    description = "Each camp's share of recent ballots, between its dashed bounds."
    series = "mixture_weight", "component", "camp {{component}}"
    return bounded_chart("Camps", description, *series, unit="percentunit", span=12).max(1)


def drift() -> dict[str, Any]:
    panels = [
        ranks_chart(),
        scores_chart(),
        chart(
            "Consensus error",
            "The share of a ballot's pairs that the consensus had wrong before it learned that "
            "ballot. Chance is 50%.",
            {"consensus": of_stream("consensus_error")},
            "percentunit",
        ),
        chart(
            "Prediction error",
            "KFC should stay below the best constant ranking, which ignores the features.",
            {
                "KFC": of_stream("prediction_error"),
                "constant ranking": of_stream("prediction_constant_error"),
            },
            "percentunit",
        ).no_value("No examples"),
        chart(
            "Distance to the truth",
            "Pairs out of order against `truth`, which only synthetic producers send.",
            {
                "consensus": of_stream("consensus_truth_error"),
                "KFC": of_stream("prediction_truth_error"),
            },
        ).no_value("No truth given"),
        chart(
            "Agreement θ",
            "The Mallows spread: 0 is no agreement. Defined for complete ballots.",
            {"θ": of_stream("consensus_theta")},
        ),
        chart(
            "Memory in use",
            "How many equally weighted ballots the consensus is worth.",
            {"ballots": of_stream("consensus_effective_events")},
        ),
        chart(
            "Forgetting factor ρ",
            "Under `auto` it falls after a change and rises while the stream holds still.",
            {"consensus": of_stream("consensus_rho"), "KFC": of_stream("prediction_rho")},
        )
        .axis_soft_min(0.9)
        .max(1),
        camps_chart(),
        chart(
            "Pairs left open",
            "The share of pairs, over all camps, whose order the mixture does not assert.",
            {"open": of_stream("mixture_abstained_ratio")},
            "percentunit",
            span=12,
        ).max(1),
        chart(
            "Time since the last event",
            "By the worker's clock.",
            {"quiet for": f"time() - {of_stream('last_event_timestamp_seconds')}"},
            "s",
        ),
        chart(
            "Journal reach, in ballots",
            "The ballots that a correction can still reach, and all that count.",
            {"in reach": of_stream("journal_ballots"), "counted": of_stream("consensus_events")},
        ),
        chart(
            "Journal reach, in time",
            "The age of the oldest ballot that a correction can still reach, by its `ts`.",
            {"reach": f"time() - {of_stream('journal_since_timestamp_seconds')}"},
            "s",
        ),
    ]
    streams = (
        dashboard.QueryVariable("stream")
        .label("Stream")
        .datasource(SOURCE)
        .query(STREAM_NAMES)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    items = (
        dashboard.QueryVariable("item")
        .label("Scores of")
        .datasource(SOURCE)
        .query(ITEM_NAMES)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(text="All", value="$__all"))
    )
    alerts = (
        dashboard.AnnotationQuery()
        .name("Drift alerts")
        .datasource(SOURCE)
        .icon_color("red")
        .expr(f"1000 * {of_stream('last_move_timestamp_seconds', by='item, direction')}")
    )
    built = new_dashboard("drift", panels).with_variable(streams).with_variable(items)
    board = as_json(built.annotation(alerts))
    # Options of the Prometheus data source, which the SDK's annotation lacks.
    board["annotations"]["list"][0] |= {
        "useValueForTime": True,
        "step": "10s",
        "titleFormat": "Drift",
        "tagKeys": "item,direction",  # Grafana shows tags as text, but a title as HTML
    }
    return board


def operations() -> dict[str, Any]:
    lag = "max by (input, partition) (rankdrift_lag_records)"
    reach = "rankdrift_journal_ballots / (rankdrift_consensus_events > 0)"
    firing = 'ALERTS{alertname=~"Rankdrift.*", alertstate="firing"}'
    panels = [
        figure("Ready workers", "Recovered, and hearing from a broker.", "sum(rankdrift_ready)"),
        figure("Streams", "Live streams of both inputs.", "sum(rankdrift_streams)"),
        figure("Records behind", "Over all partitions.", f"sum({lag})"),
        figure(
            "Slowest recovery",
            "The longest that a worker last took to read its state back.",
            "max(rankdrift_recovery_seconds)",
            "s",
        ),
        chart("Input", "Valid records a second.", {"{{input}}": rate("events", "input")}),
        chart("Output", "Messages a second.", {"{{type}}": rate("outputs", "type")}),
        chart(
            "Lag",
            "Records not yet read.",
            {"{{input}}": f"sum by (input) ({lag})", "refit": "sum(rankdrift_refit_lag_records)"},
        ),
        chart(
            "Waiting votes",
            "Records that the page does not yet reflect, as the server counts them.",
            {"waiting": "max(rankdrift_api_waiting_records)"},
        ),
        chart(
            "Age of the results",
            "How long the oldest of those has waited. It is below about 3 s when all is well.",
            {"age": "max(rankdrift_api_results_age_seconds)"},
            "s",
        ),
        chart(
            "Forgotten items",
            "A minute. A stream forgets items at `max_live_items`, or when memory runs short.",
            {"{{input}}": f"60 * {rate('forgotten_items', 'input')}"},
        ),
        chart(
            "Rejections",
            "Records a second, by reason. `rankdrift tail rejected --original` shows them.",
            {"{{input}}: {{reason}}": f"{rate('rejected', 'input, reason')} > 0"},
        )
        .show_points(options.VisibilityMode.ALWAYS)
        .no_value("None"),
        chart(
            "Checkpoint age",
            "Time since each worker last saved all its state.",
            {"{{instance}}": "rankdrift_checkpoint_age_seconds"},
            "s",
        ),
        chart(
            "Checkpoint writes",
            "To the changelog topics.",
            {"{{instance}}": rate("checkpoint_bytes", "instance")},
            "Bps",
        ),
        chart(
            "State",
            "The share of its budget that each input's fullest partition has used.",
            {"{{input}}": "max by (input) (rankdrift_state_bytes / rankdrift_state_budget_bytes)"},
            "percentunit",
        ),
        chart(
            "Journals",
            "The largest partition's. They are cut to fit the room that the budget leaves.",
            {"{{input}}": "max by (input) (rankdrift_journal_bytes)"},
            "bytes",
        ),
        chart(
            "Journal cuts",
            "A minute. Each shortens how far back a stream's corrections reach.",
            {"{{input}}": f"60 * {rate('journal_cuts', 'input')}"},
        ),
        chart(
            "Corrections",
            "Those accepted in a minute, and the streams that are learning their journal again.",
            {
                "{{change}}": f"60 * {rate('corrections', 'change')}",
                "rewinding": "sum(rankdrift_rewinding_streams)",
            },
        ),
        chart(
            "Shortest journals",
            "The share of a stream's ballots that a correction can still reach, for five streams.",
            {"{{stream}}": f"bottomk(5, min by (stream) (clamp_max({reach}, 1)))"},
            "percentunit",
        ).max(1),
        chart(
            "Refit age",
            "An idle stream's mixture grows old without becoming overdue.",
            {
                "oldest mixture": "max(rankdrift_mixture_age_seconds)",
                "most overdue": "max(rankdrift_refit_overdue_seconds)",
            },
            "s",
        ),
        chart("Fits", "A minute.", {"{{outcome}}": f"60 * {rate('refit_fits', 'outcome')}"}),
        chart(
            "Firing alerts",
            "docs/monitoring.md says what to do about each.",
            {"{{alertname}}": f"count by (alertname) ({firing})"},
        )
        .decimals(0)
        .no_value("None"),
        chart(
            "Processor",
            "A worker near 100% is at its limit.",
            {"{{instance}}": of_processes("rate(process_cpu_seconds_total[$__rate_interval])")},
            "percentunit",
        ),
        chart(
            "Memory",
            "Resident memory of each process.",
            {"{{instance}}": of_processes("process_resident_memory_bytes")},
            "bytes",
        ),
    ]
    return as_json(new_dashboard("operations", panels))


def as_json(board: dashboard.Dashboard) -> dict[str, Any]:
    return json.loads(JSONEncoder().encode(board.build()))


def build() -> dict[str, str]:
    """The text of each dashboard, by file name."""
    return {
        f"{board.__name__}.json": json.dumps(board(), indent=2, ensure_ascii=False) + "\n"
        for board in (drift, operations)
    }


if __name__ == "__main__":
    for name, text in build().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
