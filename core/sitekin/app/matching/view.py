"""A matching on the map and in tables."""

from dataclasses import asdict

import pandas as pd
import shapely
import streamlit as st

from sitekin.analysis.matching.results import BALANCED_BELOW, CAVEAT, TreatedCell
from sitekin.api.results import MatchResult
from sitekin.app.components.session import as_text, for_the_page
from sitekin.search.filters import zone_outlines
from sitekin.search.sites import listed_values

_MOST_IN_VIEW = 6


def map_content(found: MatchResult) -> dict[str, object]:
    """The `content` of `show_map`. A control has its site's number."""
    numbers = _numbers(found)

    def mark(site: TreatedCell, place: str) -> dict[str, object]:
        return {
            "cell": site.cell,
            "lat": site.lat,
            "lon": site.lon,
            "rank": numbers[site.site],
            "place": place,
        }

    return {
        "treated": [mark(site, site.site) for site in found.sites],
        "controls": [mark(site, f"{site.place}, for {site.site}") for site in found.matches],
        "zones": [
            shapely.to_geojson(zone)
            for zone in zone_outlines(found.atlas, found.matching.constraints.filters)
        ],
    }


def show_summary(found: MatchResult) -> None:
    """How many were matched, and all that needs attention."""
    matching = found.matching
    whole = len(matching.sites) - len(found.unmatched)
    st.markdown(
        f"**{whole} of {len(matching.sites)} sites have all their controls.** "
        + as_text(f"They were chosen from {found.passing}.")
        + (f" Rows that could not be read: {len(found.unreadable)}." if found.unreadable else "")
    )
    st.caption("A reload empties this page. To keep the work, download “Everything, to repeat it”.")
    problems = [(each.site, each.controls, each.reason) for each in found.unmatched]
    problems += [(f"Row {each.row} {each.name}", 0, each.reason) for each in found.unreadable]
    if problems:
        table = pd.DataFrame(problems, columns=["Not matched in full", "Controls", "Why"])
        table = table.assign(Why=table["Why"].map(for_the_page)).astype(str).map(as_text)
        with st.container(height=300 if len(table) > _MOST_IN_VIEW else "content", border=False):
            st.table(table.set_index(table.columns[0]))  # unlike a grid, it wraps the reasons
    if remarks := [note for note in found.notes if note != CAVEAT]:
        st.warning(as_text(" ".join(remarks)))


def show_tables(found: MatchResult) -> None:
    """The controls, and the balance."""
    values = listed_values(found.atlas, found.matching.constraints.filters)
    if not found.matches:
        return
    numbers = _numbers(found)
    st.subheader("Controls", anchor=False)
    rows = [
        [
            f"{numbers[each.site]}. {each.site}",
            each.place,
            max(0, int(100 * each.score)),
            f"{each.distance_km:.1f} km",
        ]
        + [each.formatted(measure) for measure in values]
        for each in found.matches
    ]
    headings = ["Site", "Control", "Match", "Away", *values.values()]
    st.dataframe(pd.DataFrame(rows, columns=headings), hide_index=True, row_height=30)

    st.subheader("Balance", anchor=False)
    st.caption(
        "The treated sites' difference from all allowed land (before) and from their controls "
        f"(after), in standard deviations. Under {BALANCED_BELOW} is usually taken as balanced. "
        f"It covers the {len({each.site for each in found.matches})} of "
        f"{len(found.matching.sites)} sites that have a control."
    )
    table = pd.DataFrame(map(asdict, found.balance)).drop(columns="name")
    verdicts = ["No" if abs(row.after or 0) > BALANCED_BELOW else "Yes" for row in found.balance]
    table = (
        table.assign(balanced=verdicts)
        .rename(columns=str.capitalize)
        .rename(columns={"Label": "Value"})
    )
    number = st.column_config.NumberColumn
    formats = {name: number(format="%.2f") for name in ("Treated", "Controls", "Land")}
    formats |= {name: number(format="%+.2f") for name in ("Before", "After")}
    st.dataframe(table, hide_index=True, column_config=formats, height="content", row_height=30)


def _numbers(found: MatchResult) -> dict[str, int]:
    return {site.site: n for n, site in enumerate(found.sites, 1)}
