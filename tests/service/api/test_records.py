from loantree_service.store import clock
from tests.service.lending import APPROVED, DECLINED, REFERRED, decide


def test_a_search_filters_and_pages(client, services):
    ids = [decide(services, DECLINED, reference="' OR 1=1 --") for _ in range(3)]
    decide(services, APPROVED)
    today = clock.now().date().isoformat()
    query = {"reference": "' OR 1=1 --", "outcome": "declined", "until": today, "limit": 2}
    first = client.get("/v1/decisions", query_string=query).json
    last = client.get("/v1/decisions", query_string={**query, "cursor": first["next_cursor"]}).json
    assert [one["id"] for one in first["decisions"] + last["decisions"]] == ids[::-1]
    assert last["next_cursor"] is None
    for bad in (
        "outcome=denied",
        "limit=0",
        "since=soon",
        "until=2027-02-30",
        "ref=1",
        "limit=1&limit=2",
    ):
        assert client.get(f"/v1/decisions?{bad}").json["errors"][0]["field"] == bad.split("=")[0]


def test_a_review_changes_the_final_decision_and_leaves_the_original(client_as, services):
    reviewer, path = client_as("reviewer"), f"/v1/decisions/{decide(services, APPROVED)}"
    original = reviewer.get(path).data
    review = {"decision": "declined", "reasons": ["Unable to verify income"], "note": "Fraud?"}
    history = reviewer.post(f"{path}/reviews", json=review).json
    assert (history["decision"], history["final_decision"]) == ("approved", "declined")
    assert history["events"][0]["by"].startswith("reviewer (key ")
    assert history == reviewer.get(f"{path}/history").json
    assert reviewer.get(path).data == original
    text = reviewer.get(f"{path}/rule").json["text"]
    assert text == "The application was declined on review. Unable to verify income."


def test_a_decline_that_was_overturned_has_no_denial_wording(client, services):
    path = f"/v1/decisions/{decide(services, DECLINED)}"
    client.post(f"{path}/reviews", json={"decision": "approved", "reasons": ["Has a guarantor"]})
    assert "declined" not in client.get(f"{path}/rule").json["text"]


def test_a_review_needs_reasons_and_a_decision_that_still_stands(client, services):
    referred = decide(services, REFERRED)
    path = f"/v1/decisions/{referred}/reviews"
    for reasons in ([], [" "], "Fraud"):
        assert (
            client.post(path, json={"decision": "declined", "reasons": reasons}).status_code == 422
        )
    later = decide(services, APPROVED, supersedes=referred)
    refusal = client.post(path, json={"decision": "declined", "reasons": ["Fraud"]})
    assert refusal.status_code == 409
    assert later in refusal.json["detail"]


def test_only_a_loan_that_was_made_has_an_outcome(client, services):
    approved, declined = decide(services, APPROVED), decide(services, DECLINED)
    for decision, repaid, status in [
        (approved, True, 201),
        (approved, False, 201),
        (approved, "yes", 422),
        (declined, True, 409),
    ]:
        response = client.post(f"/v1/decisions/{decision}/outcomes", json={"repaid": repaid})
        assert response.status_code == status
    assert services.records.get(approved).repaid is False


def test_a_hold_can_be_placed_and_lifted(client, services):
    path = f"/v1/decisions/{decide(services, APPROVED)}/holds"
    assert client.post(path, json={"held": True, "note": "Complaint"}).json["held"]
    assert not client.post(path, json={"held": False}).json["held"]
