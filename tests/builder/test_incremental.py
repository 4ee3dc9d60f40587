"""What a build may reuse of its folder."""


def test_an_output_that_was_emptied_between_builds_is_made_again(builder):
    builder.write({"Makefile": "out: check.sh\n\tcp check.sh out", "check.sh": "exit 1", "other.c": "1"})
    builder.build(command=["make"], outputs=["out"])
    (output,) = builder.home.rglob("out")
    output.write_bytes(b"")
    builder.write({"other.c": "2"})
    assert builder.outputs(builder.build(command=["make"], outputs=["out"])) == {"out": "exit 1"}
