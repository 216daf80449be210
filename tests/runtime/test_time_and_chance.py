from support.snippets import asking


def test_the_clock_uuids_random_numbers_and_set_order_replay(project):
    project.record(asking("""
        import random, uuid, numpy, pydantic
        from datetime import UTC, date, datetime
        from time import time as now
        class Ticket(pydantic.BaseModel):
            id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
            at: datetime = pydantic.Field(default_factory=datetime.now)
        cards = list(range(20))
        random.shuffle(cards)
        print(ask(str([
            now(), time.time_ns(), time.strftime("%S"), datetime.now(UTC), date.today(), Ticket(), uuid.uuid1(),
            random.random(), random.gauss(0, 1), random.Random().random(), cards, set("abcdefgh"),
            numpy.random.rand(), numpy.random.default_rng().random(),
        ])))
        assert type(datetime.now()) is datetime
    """))  # fmt: skip
    project.replays_exactly()


def test_recording_leaves_a_seeded_sequence_as_it_was(project):
    project.write("import random\nrandom.seed(7)\nprint(random.random(), random.sample(range(99), 5), random.gauss())")
    assert project.record().stdout == project.python("app.py").stdout


def test_standard_input_replays(project):
    source = asking("print(ask(input('Name? ')))\nprint(ask(sys.stdin.read()))")
    assert project.record(source, input="Ada\nthe rest").stdout == "Name? You said Ada\nYou said the rest\n"
    project.replays_exactly(input="something else")
