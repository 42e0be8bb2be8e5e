"""The console in real headless Chromium. Set KINDLING_SCREENSHOTS to a folder to keep pictures."""

import json
import os

import pytest
from harness import TIMEOUT, free_port, wait_until
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>"
BIG = 9007199254740993


class Page:
    def __init__(self, driver):
        self.driver = driver

    def wait(self, find, what):
        ignored = [StaleElementReferenceException]
        return WebDriverWait(self.driver, TIMEOUT, 0.05, ignored).until(find, what)

    def all(self, selector):
        return self.wait(lambda page: page.find_elements(By.CSS_SELECTOR, selector), selector)

    def labelled(self, label):
        return self.all(f'[aria-label="{label}"]')[-1]

    def click(self, text):
        def attempt(page):
            controls = page.find_elements(By.CSS_SELECTOR, "button, nav a span")
            found = [each for each in controls if each.get_property("textContent") == text]
            return found and (found[-1].click() or True)

        self.wait(attempt, f"a control named {text}")

    def choose(self, label, text):
        Select(self.labelled(label)).select_by_visible_text(text)

    def shows(self, text, where="body"):
        self.wait(lambda page: text in page.find_element(By.CSS_SELECTOR, where).text, text)

    def lists(self, keys):
        script = "return [...document.querySelectorAll('td:first-child')].map(e => e.textContent)"
        self.wait(lambda page: page.execute_script(script) == keys, f"the rows {keys}")

    def fill_property(self, name, kind, text):
        self.labelled("Property name").send_keys(name)
        self.choose("Property type", kind)
        self.labelled("Property value").send_keys(text)

    def picture(self, name):
        if folder := os.environ.get("KINDLING_SCREENSHOTS"):
            for theme in ["dark", "light"]:
                self.driver.execute_script(f"document.documentElement.dataset.theme = '{theme}'")
                self.driver.save_screenshot(f"{folder}/{name}-{theme}.png")


@pytest.fixture
def server(start_server):
    port = free_port()
    started = start_server("--http", port)
    started.url = f"http://127.0.0.1:{port}/"
    wait_until(lambda: started.url in started.log(), "the console's URL")
    return started


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in [
        "--headless",
        "--window-size=1280,860",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if os.getuid() == 0 else []),  # Chromium has no sandbox for root.
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
    yield driver
    driver.quit()


@pytest.fixture
def page(browser, server):
    browser.get(server.url)
    yield Page(browser)
    assert not browser.find_elements(By.CSS_SELECTOR, "main img, main b, dialog b, nav b")
    assert browser.get_log("browser") == []
    browser.get("about:blank")


def add_people(client, page, count):
    cities = ["Berlin", "Lagos", "Lima"]
    names = ["Ada", "Bo", "Chidi", "Dana", "Emre", "Farah", "Goran"]
    for n in range(1, count + 1):
        person = {"name": names[n % 7], "city": cities[n % 3], "age": 20 + n * 7 % 60}
        person |= {"joined": {"$time": f"2026-0{1 + n % 9}-02T09:30:00Z"}, "active": n % 4 > 0}
        assert client.store(f"@@/Person:{n}", person | {"tags": ["staff"][: n % 2]}) == "STORED"
    page.driver.refresh()


def test_create_edit_and_delete_with_markup_and_big_integers(page, client):
    page.shows("no entities yet")
    page.picture("empty")
    page.labelled("New namespace").click()
    page.all("dialog input")[0].send_keys("acme", Keys.ENTER)
    page.wait(lambda _: page.labelled("Namespace").get_property("value") == "acme", "acme")

    page.click("New entity")
    page.all("[name=kind]")[0].send_keys("<b>Pet")
    page.all("[name=identifier]")[0].send_keys("<img src=x>")
    page.all("[name=parent]")[0].send_keys("/Person:13")
    page.fill_property(MARKUP, "string", MARKUP)
    page.click("Add property")
    page.fill_property("serial", "integer", f"{BIG}.5")
    page.click("Create")
    page.shows("is not of type integer")
    page.picture("editor")
    page.labelled("Property value").send_keys(Keys.BACKSPACE * 2, Keys.CONTROL, Keys.ENTER)
    path = "/Person:13/<b>Pet:<img%20src=x>"
    page.lists([path])
    page.shows(MARKUP, "td:nth-child(2)")
    page.shows(str(BIG))
    assert json.loads(client.get(f"@@acme{path}")) == {MARKUP: MARKUP, "serial": BIG}

    page.click("New entity")
    assert page.labelled("Property name").get_property("value") == "serial"
    page.click("Cancel")

    theirs = {"serial": BIG, "lines": "a\r\nb", "note": "theirs"}
    page.click(path)
    page.shows("Version")
    assert client.store(f"@@acme{path}", theirs, flags=7) == "STORED"
    page.click("Save")
    page.shows("Someone else has changed")
    page.click("Cancel")

    page.click(path)
    page.shows("Version")
    page.labelled("Property value").send_keys(" and mine")
    page.click("Save")
    page.shows("theirs and mine", "table")
    value, flags, _ = client.gets(f"@@acme{path}")
    assert (json.loads(value), flags) == (theirs | {"note": "theirs and mine"}, 7)

    page.click(path)
    page.click("Delete")
    page.click("Delete for good")
    page.shows("This kind is empty")
    assert client.get(f"@@acme{path}") is None


def test_paging_filters_and_creating_a_missing_index(page, client):
    add_people(client, page, 60)
    page.lists([f"/Person:{n}" for n in range(1, 51)])
    page.click("Next")
    page.lists([f"/Person:{n}" for n in range(51, 61)])

    page.click("Add filter")
    page.choose("Filter property", "city")
    page.labelled("Filter value").send_keys("Lagos", Keys.ENTER)
    page.lists([f"/Person:{n}" for n in range(1, 61, 3)])
    page.choose("Sort by", "age")
    page.choose("Direction", "Descending")
    page.shows("CREATE INDEX ON Person (city, age DESC)")
    page.picture("needs-index")
    page.click("Create index")
    page.lists([f"/Person:{n}" for n in sorted(range(1, 61, 3), key=lambda n: -(n * 7 % 60))])
    page.picture("entities")


def test_names_with_dots(page, client):
    for n in 1, 2:
        client.store(f"@@/Sale:{n}", {"Order No.": n, "to": {"city": f"C{3 - n}"}})
    page.driver.refresh()
    page.choose("Sort by", "to.city")
    page.lists(["/Sale:2", "/Sale:1"])
    page.choose("Sort by", "Order No.")
    page.lists(["/Sale:1", "/Sale:2"])
    page.click("New entity")
    names = page.all("[aria-label='Property name']")
    assert [name.get_property("value") for name in names] == ["Order No.", "to"]


def test_gql_its_plan_and_its_errors(page, client):
    add_people(client, page, 5)
    page.click("Query")
    statement = page.labelled("Statement")
    statement.clear()
    text = 'SELECT * FROM Person\nWHERE age > @min LIMIT 2 OFFSET 1 USING {"min": 30}'
    statement.send_keys(text, Keys.CONTROL, Keys.ENTER)
    page.lists(["/Person:3", "/Person:4"])
    page.click("Next")
    page.lists(["/Person:5"])
    page.click("Explain")
    page.shows("visited", "table")
    page.picture("explain")
    statement.clear()
    statement.send_keys("SELECT * FORM Person", Keys.CONTROL, Keys.ENTER)
    page.shows("expected", "[role=alert]")
    statement.clear()
    statement.send_keys("DELETE FROM Person WHERE name = 'a\nb'", Keys.CONTROL, Keys.ENTER)
    page.shows("inside quotes", "[role=alert]")


def test_typed_gql_pages_through_every_row(page, client):
    for n in range(1, 1004):
        client.send(f'set @@/P:{n} 0 0 {11 + len(str(n))} noreply\r\n{{"offset":{n}}}\r\n')
    assert client.call("mn") == "MN"
    page.click("Query")
    statement = page.labelled("Statement")
    for text, first, second in [
        ("SELECT __key__ FROM P", range(1, 1001), range(1001, 1004)),
        ("SELECT * FROM P ORDER BY offset DESC LIMIT 2", [1003, 1002], [1001, 1000]),
        ('SELECT * FROM P LIMIT 1 OFFSET @c + 2 ALLOW SCAN USING {"c":null};', [3], [4]),
    ]:
        statement.clear()
        statement.send_keys(text, Keys.CONTROL, Keys.ENTER)
        page.lists([f"/P:{n}" for n in first])
        page.click("Next")
        page.lists([f"/P:{n}" for n in second])


def test_a_save_keeps_the_page_and_the_time_to_live(page, client):
    add_people(client, page, 51)
    page.click("Next")
    page.click("/Person:51")
    page.shows("Version")
    assert client.call("touch @@/Person:51 5000") == "TOUCHED"
    page.all("[aria-label='Property value']")[0].send_keys(" B.")
    page.click("Save")
    page.shows(" B.", "table")
    page.lists(["/Person:51"])
    assert 4000 < int(client.call("mg @@/Person:51 t").removeprefix("HD t")) <= 5000


def test_says_what_it_cannot_show(page, server, client):
    client.store("@@/Wide:1", {f"p{n}": n for n in range(45)})
    page.driver.refresh()
    page.shows("40 of 45 properties")
    page.driver.get(f"{server.url}#namespace=gone")
    page.shows("There is no namespace “gone”", "[role=alert]")


def test_counters_come_in_pages(page, client):
    for n in range(101):
        client.call(f"incr @@/#c{n:03} 1")
    page.click("Counters")
    page.lists([f"c{n:03}" for n in range(100)])
    page.click("Next")
    page.lists(["c100"])


def test_counters_schema_and_live_charts(page, client):
    client.gql("ALTER KIND Person REQUIRE age INTEGER NOT NULL")
    client.gql("CREATE INDEX ON Person (city, name)")
    client.call(f"incr @@/#views:<b> {BIG}")
    add_people(client, page, 5)
    page.click("Counters")
    page.shows(f"views:<b> {BIG}")
    page.picture("counters")
    page.click("Schema")
    page.shows("REQUIRE age INTEGER NOT NULL")
    page.shows("CREATE INDEX ON Person (city, name)")
    page.picture("schema")
    page.click("Theme: system")
    page.click("Theme: light")
    page.click("Live")
    page.wait(lambda _: client.get("@@/Person:1") and "100.0%" in page.all("main")[0].text, "hits")
    page.shows("requests/s")
    page.picture("live")
