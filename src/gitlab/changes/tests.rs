use super::*;
use crate::base::url::GitLabUrl;
use crate::gitlab::fleet::Declared;

const GROUP: Scope = Scope::Group(7);
const DAY: i64 = 86_400;
/// As in users' Secrets. Add records; never change this one.
const RECORD: &str = r#"{"version":1,"gitlab":"https://a.test","owner":"me","environment":"","id":1}"#;

/// One wanted runner, `web`, in a group that was searched and is empty.
struct World {
    fleet: Fleet,
    secret: Contents,
    actual: Actual,
}

impl World {
    fn new() -> Self {
        let place = Place::Group("7".into());
        let mut actual = Actual::default();
        actual.scopes.insert(place.clone(), Ok(GROUP));
        actual.searches.insert(GROUP, Ok(Vec::new()));
        let web = Wanted {
            name: "web".into(),
            slug: "web".into(),
            place,
            url: None,
            declared: Declared::default(),
        };
        let fleet = Fleet {
            gitlab: GitLabUrl::parse("https://a.test").unwrap(),
            aliases: Vec::new(),
            owner: "me".into(),
            environment: String::new(),
            runners: vec![web],
            borrowed: BTreeSet::new(),
        };
        Self { fleet, secret: Contents::default(), actual }
    }

    fn runner(mut self, id: u64, note: Option<&str>) -> Self {
        let mut settings = self.fleet.settings(&self.fleet.runners[0]);
        settings.maintenance_note = note.map_or(settings.maintenance_note, str::to_owned);
        self.actual.insert(&self.fleet, Runner { id, scopes: vec![GROUP], settings, busy: false });
        self
    }

    fn record(mut self, text: &str) -> Self {
        self.secret.0.insert("web.runnermux".into(), text.into());
        self
    }

    fn token(mut self, works_for: Option<u64>, expires_in: Option<i64>) -> Self {
        let expires_at = expires_in.map(|seconds| Timestamp::from_second(seconds).unwrap());
        self.secret.0.insert("web".into(), "token".into());
        self.actual.tokens.insert("web".into(), Ok(works_for.map(|id| Verified { id, expires_at })));
        self
    }

    fn unreadable(mut self, id: u64, status: u16) -> Self {
        self.actual.searches.insert(GROUP, Ok(vec![id]));
        self.actual.unreadable.insert(id, Error::new(Kind::Refused(status), "no"));
        self
    }

    fn changes(&self) -> Changes<'_> {
        let Self { fleet, secret, actual } = self;
        let renew_before = Duration::from_secs(7 * DAY as u64);
        Situation { fleet, secret, actual, now: Timestamp::UNIX_EPOCH, renew_before }.changes()
    }

    #[track_caller]
    fn step(&self) -> Step<'_> {
        self.changes().steps.pop().expect("the runner is blocked")
    }

    #[track_caller]
    fn assert_blocked(&self, part: &str) {
        let changes = self.changes();
        assert!(changes.steps.is_empty() && changes.surplus.is_empty() && changes.leftovers.is_empty());
        assert!(changes.failures[0].message.contains(part), "{:?}", changes.failures);
    }
}

#[test]
fn a_version_1_record_is_read_and_written() {
    let world = World::new().runner(1, None).record(RECORD).token(Some(1), None);
    assert!(world.step().is_idle());
    assert_eq!(serde_json::to_string(&world.step().record).unwrap(), RECORD);
    assert!(world.record(&RECORD.replace('}', r#","added":true}"#)).step().is_idle());
}

#[test]
fn a_record_that_is_not_ours_blocks_the_runner() {
    let with = |from, to| World::new().runner(1, None).record(&RECORD.replace(from, to));
    with(r#""version":1"#, r#""version":2"#).assert_blocked("later runnermux");
    with(r#""me""#, r#""you""#).assert_blocked("belongs to owner \"you\"");
    with(r#""environment":"""#, r#""environment":"prod""#).assert_blocked("environment \"prod\"");
    with("a.test", "b.test").assert_blocked("--gitlab-alias");
}

#[test]
fn of_two_namesakes_the_one_whose_token_is_stored_stays() {
    let world = World::new().runner(1, None).runner(2, None).record(RECORD).token(Some(2), None);
    let step = world.step();
    assert_eq!((step.id, step.renewal, step.record_is_stale), (Some(2), None, true));
    assert_eq!(world.changes().surplus, [Surplus { slug: "web".into(), id: 1, replaced: true }]);
}

#[test]
fn an_unmarked_runner_is_ours_only_by_record_and_token_together() {
    let world = || World::new().runner(1, Some("edited")).record(RECORD);
    assert_eq!(world().token(Some(1), None).step().differences, ["note"]);
    assert_eq!(world().token(None, None).step().id, None);
    let handed_over = World::new().runner(1, Some("runnermux/v1 owner=you env= runner=web"));
    handed_over.record(RECORD).token(Some(1), None).assert_blocked("another mark");
}

#[test]
fn a_key_without_a_record_is_taken_only_for_its_marked_runner() {
    let world = World::new().runner(1, None).token(Some(1), None);
    assert!(world.step().record_is_stale && !world.step().needs_token());
    World::new().runner(1, None).token(Some(9), None).assert_blocked("did not store");
    World::new().token(None, None).assert_blocked("did not store");
}

#[test]
fn nothing_is_created_while_an_unread_runner_could_be_it() {
    World::new().unreadable(5, 500).assert_blocked("runner #5");
    World::new().record(RECORD).unreadable(1, 403).assert_blocked("runner #1");
    assert_eq!(World::new().unreadable(5, 403).step().id, None);
}

#[test]
fn a_token_is_renewed_in_its_last_week_or_its_second_half() {
    let hourly = RECORD.replace('}', r#","lifetime":3600}"#);
    for (record, left, due) in
        [(RECORD, 8 * DAY, false), (RECORD, 6 * DAY, true), (&hourly, 1900, false), (&hourly, 1700, true)]
    {
        let world = World::new().runner(1, None).record(record).token(Some(1), Some(left));
        assert_eq!(matches!(world.step().renewal, Some(Renewal::Expiring(_))), due, "{left}");
    }
}

#[test]
fn a_runner_whose_key_an_unmanaged_runner_reads_is_not_surplus() {
    let mut world = World::new().runner(1, None).record(RECORD);
    world.fleet.runners.clear();
    assert_eq!((world.changes().surplus.len(), world.changes().leftovers.len()), (1, 1));
    world.fleet.borrowed.insert("web".into());
    assert_eq!((world.changes().surplus.len(), world.changes().leftovers.len()), (0, 0));
}
