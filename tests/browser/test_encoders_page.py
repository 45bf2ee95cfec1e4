import pytest
from playwright.sync_api import expect


def start_quick_try(page):
    page.get_by_text("New evaluation").click()
    page.get_by_text("Quick try").click()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()


@pytest.mark.slow
def test_an_evaluation_is_launched_survives_a_reload_and_shows_its_charts(new_page, server):
    page = new_page()
    page.goto(f"{server}/encoders?atlas=patchy")
    expect(page.get_by_text("no finished evaluation yet")).to_be_visible()
    start_quick_try(page)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("This run was cancelled.")).to_be_visible(timeout=90_000)

    page.reload()
    start_quick_try(page)
    page.reload()
    expect(page.get_by_role("progressbar").first).to_be_visible()
    expect(page.get_by_text("How alike are the matches?")).to_be_visible(timeout=300_000)
    expect(page.locator(".st-key-errors .bars .point")).to_have_count(2 * 5)
    expect(page.locator(".st-key-evaluated .scatterlayer .trace")).to_have_count(3 * 3)
    expect(page.locator(".st-key-residuals .heatmaplayer")).to_be_visible()
    expect(page.get_by_test_id("stImage").first.locator("img")).to_have_js_property(
        "naturalWidth", 128
    )


def test_a_sample_comes_with_an_evaluation_and_the_papers_tables_are_labelled(new_page, server):
    page = new_page()
    page.goto(f"{server}/encoders?atlas=langtang")
    expect(page.locator(".st-key-errors .bars .point")).to_have_count(4 * 6, timeout=120_000)
    page.get_by_role("tab", name="Training").click()
    expect(page.locator(".st-key-fusion .scatterlayer .trace")).to_have_count(3)
    page.get_by_role("tab", name="Published figures").click()
    expect(page.get_by_text("Table 1: the encoders (published)")).to_be_visible()
    expect(page.get_by_text("measured on other data")).to_be_visible()
