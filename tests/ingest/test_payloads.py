from ingest import payloads


def test_commits_and_node_ids_are_kept_from_rest_and_from_gh():
    assert payloads.pull({"head": {"sha": "abc"}}, "a/b").head_commit == "abc"
    assert payloads.pull({"headRefOid": "abc"}, "a/b").head_commit == "abc"
    review = payloads.comment({"node_id": "PRR_1", "commit_id": "abc"})
    assert (review.node_id, review.commit) == ("PRR_1", "abc")
    assert payloads.comment({"commit": {"oid": "abc"}}).commit == "abc"
