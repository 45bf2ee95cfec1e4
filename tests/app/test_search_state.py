from sitekin.app.components.search_state import SearchState
from sitekin.search.spec import Search, Similarity


def test_the_learned_blend_keeps_the_window_when_it_is_turned_on_and_off():
    weighted = Similarity({"roads": 2}, window_m=1600)
    state = SearchState(None, None, Search(similarity=weighted))
    state.compare_by(state.blend)
    assert state.search.similarity == Similarity(learned_blend=True, window_m=1600)
    state.compare_by(state.sliders)
    assert state.search.similarity == weighted

    loaded = Search(similarity=Similarity(learned_blend=True, window_m=1600))
    assert SearchState(None, None, loaded).sliders == Similarity(window_m=1600)
