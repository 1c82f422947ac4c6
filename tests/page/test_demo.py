from playwright.sync_api import expect


def test_the_demo_tells_its_story(node, visit):
    operator = visit(node("demo").url)
    cards = operator.page.get_by_role("article")
    stranger = cards.filter(has_text="OOK")
    expect(stranger).to_have_count(1, timeout=90_000)
    expect(cards).to_have_count(5)
    expect(stranger.locator(".area")).to_have_count(2)
    operator.photograph("page")
    for kind in ("Always on", "433.54"):
        operator.press("Dismiss", cards.filter(has_text=kind))
    expect(cards).to_have_count(3)
    stranger.get_by_label("Name this emitter").fill("shed")
    operator.press("Enrol", stranger)
    expect(operator.panel("Latest decisions").get_by_role("row", name="known shed").first).to_be_visible()
