from plaintree import load


def test_the_tree_and_its_rules(command, people):
    model = load("model.json")
    assert command("show", "model.json").out == model.to_text() + "\n"
    rules = command("show", "model.json", "--rules").out.splitlines()
    assert rules == [f"[{rule.node}] {rule}" for rule in model.rules()]
    assert command("show", "model.json", "--rules", "--node", 30).out.splitlines()[-3:] == ["", *rules[-2:]]
    assert "16 leaves folded" in command("show", "model.json", "--levels", 1).out
    assert "no node 63" in command("show", "model.json", "--node", 63, status=1).err


def test_a_nodes_rows_keep_their_places_in_the_file(command, fitted):
    fitted("x,y\n1,0\n2,?\n2,9\n")
    assert "0): 1, 2\nTargets: nan, 9" in command("show", "model.json", "--node", 2, "--data", "train.csv").out
    run = command("show", "model.json", "--node", 2, "--data", "new.csv", files={"new.csv": "x\n2\n1\n"})
    assert run.out.endswith("0): 0\n")
