from speedstats.outputs.markdown import to_html


def test_text_is_escaped_once_and_only_real_references_become_links():
    once = to_html("it's <b> & #39", lambda patch: "./?a=1&b=2")
    assert once == 'it\'s &lt;b&gt; &amp; <a href="./?a=1&amp;b=2">#39</a>'
    assert to_html(once) == once


def test_text_that_is_added_to_html_stays_text():
    assert (to_html("#1", lambda patch: "./") + "<img>").endswith("</a>&lt;img&gt;")
