"""`live` on a real OPC UA server and a real PostgreSQL, which stop in mid-run and start again."""

import numpy as np
import pandas as pd
import pytest
from asyncua import ua
from live_support import TANK, Site, assert_same, corrected, dynamic, lines_of, rounded
from opc_server import OpcServer
from sqlalchemy import NullPool, create_engine, text
from support import tank

from setpoint.common.errors import InputError
from setpoint.data.assembly import assemble
from setpoint.data.source_errors import SourceDownError
from setpoint.study.data import Data
from setpoint.study.loading import load_study
from setpoint.study.schema import Study

ROWS, TAGS, PASSWORD = rounded(tank(300, seed=1)), ["valve", "feed", "level"], "gr33n-kettle"
ZONED = ROWS.assign(stamp=ROWS["stamp"].dt.tz_localize("UTC"))


def play(server, site, follower, rows):
    for row in rows.to_dict("records"):
        server.write(**row)
        site.catch_up(follower)


@pytest.mark.slow
def test_an_opc_ua_server_that_stops_and_starts_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SETPOINT_OPCUA_USER", "reader")
    monkeypatch.setenv("SETPOINT_OPCUA_PASSWORD", PASSWORD)
    with OpcServer(TAGS, login=("reader", PASSWORD)) as server:
        site = Site(tmp_path, dynamic(), path="history.csv", url=server.url, tags=list(server.tags.values()))
        follower = site.catch_up()
        play(server, site, follower, ROWS[:15])
        site.catch_up(follower)  # the stamps stand still, so there is no row
        server.stop()
        for _ in range(2):
            assert isinstance(follower.poll(), SourceDownError)
        assert follower.view().stale and "does not answer" in follower.view().source_error
        server.start()
        play(server, site, follower, ROWS[25:40])
        assert not follower.view().stale
        assert_same(site.table(), site.predicted(lines_of(pd.concat([ZONED[:15], ZONED[25:40]]))))
        assert site.events() == ["source_error", "gap", "source_back"]

        monkeypatch.setenv("SETPOINT_OPCUA_PASSWORD", PASSWORD + "!")
        assert "SETPOINT_OPCUA_PASSWORD" in str(follower.poll())
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in each for each in [*written, "".join(site.said).encode()])


@pytest.mark.slow
def test_what_a_servers_readings_mean(tmp_path):
    with OpcServer(TAGS) as server:
        site, stamps = Site(tmp_path, corrected(), url=server.url, tags=server.tags), ROWS["stamp"]
        follower = site.follower(every=10)
        play(server, site, follower, ROWS[:2])
        play(server, site, follower, ROWS[2:6].drop(columns="level"))  # the analyser holds its last result
        server.write(stamps[3], level=4.25)  # a lab result, under its sampling time
        server.write(stamps[6], ua.StatusCodes.UncertainSensorNotAccurate, feed=2.0)
        play(server, site, follower, ROWS[6:7][["stamp", "valve"]])
        play(server, site, follower, ROWS[6:7].assign(stamp=stamps[6] + pd.Timedelta("10s")))  # too early for a row
        kept = follower.stream.recent()
        np.testing.assert_equal(kept["level"].to_numpy(), [*ROWS["level"][:2], np.nan, 4.25, *[np.nan] * 3])
        assert kept["feed"].isna().tolist() == [False] * 6 + [True]
        assert site.table()["quality"][6] == "input_fault"

        for tags, complaint in [
            (server.tags | {"feed": "ns=2;s=fed"}, "no variable 'ns=2;s=fed', for 'feed'"),
            (server.tags | {"feed": "FIC101"}, "data.tags.feed: write the node like"),
            ({"valve": "ns=2;s=valve"}, "give the node of 'feed'"),
        ]:
            (folder := tmp_path / str(len(complaint))).mkdir()
            with pytest.raises(InputError, match=complaint):
                Site(folder, corrected(), url=server.url, tags=tags).catch_up()
        with pytest.raises(InputError, match=r"no history of 'valve'.*data\.path"):
            assemble(Data(**TANK, url=server.url, tags=server.tags, resample="1min"), tmp_path)


@pytest.mark.slow
def test_an_encrypted_server_whose_polls_are_averaged(tmp_path, monkeypatch):
    with OpcServer(TAGS, keys=tmp_path) as server:
        site = Site(tmp_path, corrected(), {"resample": "1min"}, url=server.url, tags=server.tags)
        follower = site.follower()
        assert "SETPOINT_OPCUA_SECURITY" in str(follower.poll())
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("SETPOINT_OPCUA_SECURITY", "Basic256Sha256,SignAndEncrypt,lost.der,client.pem")
        assert "write it like" in str(follower.poll())
        monkeypatch.setenv("SETPOINT_OPCUA_SECURITY", "Basic256Sha256,SignAndEncrypt,client.der,client.pem")
        rows = ROWS[:7].assign(stamp=pd.date_range("2024-03-01 00:00:20", periods=7, freq="20s"))
        play(server, site, follower, rows)
    assert follower.pause == 20
    assert follower.stream.recent()["level"].tolist() == pytest.approx(
        [rows["level"][:3].mean(), rows["level"][3:6].mean()]
    )


@pytest.mark.slow
def test_a_servers_history_is_a_table_to_train_on(tmp_path):
    with OpcServer(TAGS, history=True) as server:
        for place, row in enumerate(ROWS.to_dict("records")):
            if place and row["valve"] == ROWS["valve"][place - 1]:  # it stores only changes
                del row["valve"]
            if place % 10:
                del row["level"]
            server.write(**row)
        settings = TANK | {"url": server.url, "tags": server.tags}
        table = assemble(Data(**settings, resample="1min"), tmp_path)
        with pytest.raises(InputError, match=r"set data\.resample"):
            assemble(Data(**settings), tmp_path)
    expected = ZONED.assign(level=ROWS["level"].where(ROWS.index % 10 == 0))
    pd.testing.assert_frame_equal(table.frame, expected, check_dtype=False)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"url": "opc.tcp://127.0.0.1:4840"}, "needs a `url` like"),
        ({"path": "rows.csv", "tags": {"a": "ns=2;i=3"}}, "needs a `url` like"),
        ({"url": f"opc.tcp://me:{PASSWORD}@127.0.0.1", "tags": ["ns=2;s=a"]}, "SETPOINT_OPCUA_PASSWORD"),
        ({"path": "rows.csv", "join": {"url": "opc.tcp://127.0.0.1", "tags": ["ns=2;s=a"]}}, "cannot be an OPC UA"),
    ],
)
def test_a_server_that_is_named_wrongly(data, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        load_study(Study(data=TANK), [f"data.{key}={value}" for key, value in data.items()])
    assert PASSWORD not in str(caught.value)


@pytest.mark.slow
def test_a_postgresql_that_stops_and_starts_again(tmp_path, postgres):
    url = f"postgresql+psycopg://plant@127.0.0.1:{postgres.port}/postgres"
    query = """SELECT stamp AS "Stamp", valve::numeric, feed, level FROM history WHERE 'a:b' LIKE 'a%';"""
    site, engine = Site(tmp_path, dynamic(), url=url, query=query), create_engine(url, poolclass=NullPool)

    def insert(rows):
        rows.to_sql("history", engine, index=False, if_exists="append")

    postgres.start()
    insert(ZONED[:100])
    follower = site.catch_up()
    postgres.stop()
    for _ in range(2):
        assert isinstance(follower.poll(), SourceDownError)
    assert follower.view().stale
    postgres.start()
    insert(ZONED[100:150])  # these were buffered
    insert(ZONED[170:200])  # and those between are lost
    site.catch_up(follower)
    with engine.begin() as connection:
        connection.execute(text("UPDATE history SET valve = 'NaN' WHERE stamp < '2024-03-01 01:00+00'"))
    insert(ZONED[200:])
    follower = site.catch_up()
    assert len(follower.feed.read(follower.progress.position).cells) == 51
    assert_same(site.table(), site.predicted(lines_of(ZONED.drop(range(150, 170)))))
    assert site.events() == ["source_error", "gap", "source_back"]
