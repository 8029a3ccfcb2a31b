"""What an execution left behind: evidence, output and deliveries."""

from tests.support.logins import device_headers
from tests.support.pages import Visitor


def test_evidence_is_shown_by_its_content_whatever_its_name(gate, http, apply, runtime):
    apply("[jobs.scan]\ndevice = true")
    device = device_headers(gate.devices.issue("phone", jobs="scan"))
    execution = gate.trigger("scan").id
    http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
    url = f"/api/v1/device/executions/{execution}/evidence"
    photo, text = (
        http.post(url, headers=device, files={"file": file}).json()["data"]
        for file in (("photo.bin", b"RIFF1234WEBPVP8 "), ("notes.png", b"<svg></svg>"))
    )
    ada, source = Visitor(gate, http), f"/api/v1/admin/evidence/{photo['id']}"
    page = ada.get(f"/tasks/executions/{execution}")
    assert page.one(tag="img")["src"] == source
    assert {
        f"/tasks/evidence/{photo['id']}",
        f"/api/v1/admin/evidence/{text['id']}",
    } < page.addresses

    fitted, zoomed = (ada.get(f"/tasks/evidence/{photo['id']}", zoom=zoom) for zoom in (0, 1))
    assert fitted.one(tag="img")["src"] == source
    assert "zoomed" in zoomed.one(role="group")["class"]
    assert "zoomed" not in fitted.one(role="group")["class"]
    assert not ada.get(f"/tasks/evidence/{text['id']}").all(tag="img")

    runtime.blobs.remove(photo["sha256"])
    page = ada.get(f"/tasks/executions/{execution}")
    assert (page.status, page.all(tag="img")) == (200, [])
