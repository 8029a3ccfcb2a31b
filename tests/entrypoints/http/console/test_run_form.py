def test_the_form_takes_a_date_a_list_and_a_bounded_number(ada, gate, apply):
    apply(
        """
        [jobs.typed]
        command = "true"
        params.day = { type = "date", required = true }
        params.sizes = { type = "list", choices = ["s", "m"], required = true }
        params.n = { type = "integer", min = 5, required = true }
        """,
        name="typed.toml",
    )
    assert ada.get("/tasks/jobs/typed").one(name="param.day")["type"] == "date"
    assert ada.get("/tasks/guide").status == 200
    fields = {"param.day": "2027-01-31", "param.sizes": "m, s", "param.n": "4"}
    page = ada.submit("/tasks/jobs/typed", fields)
    assert page.text(role="alert") == "The parameter 'n' must be at least 5."
    ada.submit("/tasks/jobs/typed", fields | {"param.n": "5"})
    [started] = gate.executions.list()
    assert started.params == {"day": "2027-01-31", "sizes": ["m", "s"], "n": 5}


def test_a_list_takes_a_line_for_each_item(ada, gate, apply):
    apply('[jobs.tag]\ncommand = "true"\nparams.names.type = "list"', name="tag.toml")
    field = ada.get("/tasks/jobs/tag").one(tag="textarea")["name"]
    ada.submit("/tasks/jobs/tag", {field: '[urgent] fix\r\n\r\n "Smith, John" \r\n'})
    [started] = gate.executions.list()
    assert started.params == {"names": ["[urgent] fix", '"Smith, John"']}
