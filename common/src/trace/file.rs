//! Traces as files.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Conditions, Fault, Link, LinkId, NO_LINK, Node, Trace};
use crate::experiment::unknown_mix;
use crate::input::{Columns, Field, Files, Reader, Row, Spellings};
use crate::network::Mixnet;
use crate::table::{Cell, Tables};
use crate::{Error, Result};

const FIELDS: [Field; 6] = [
    Field::name("from", &["from", "source", "src", "ipsrc", "ipv6src", "srcip"]),
    Field::name("to", &["to", "destination", "dest", "dst", "target", "ipdst", "ipv6dst", "dstip"]),
    Field::time().optional(),
    Field::name("id", &["id", "linkid", "messageid", "msgid"]).optional(),
    Field::time()
        .called("arrival", &["arrival", "arrivaltime", "arrived", "arrivedat", "receivedat"])
        .optional(),
    Field::name("previous", &["previous", "prev", "continues"]).optional(),
];
const FROM: usize = 0;
const TO: usize = 1;
const TIME: usize = 2;
const ID: usize = 3;
const ARRIVAL: usize = 4;
const PREVIOUS: usize = 5;

/// Tells mixes from users by their names.
struct Directory<'a> {
    names: &'a [String],
    mixes: FxHashMap<&'a str, u32>,
    folded: FxHashMap<String, &'a str>,
    /// Whether the mixes are M0, M1 and so on.
    numbered: bool,
}

impl<'a> Directory<'a> {
    fn new(names: &'a [String]) -> Self {
        Self {
            names,
            mixes: names.iter().map(String::as_str).zip(0..).collect(),
            folded: names.iter().map(|name| (name.to_lowercase(), name.as_str())).collect(),
            numbered: names.iter().enumerate().all(|(index, name)| *name == format!("M{index}")),
        }
    }

    /// A mix taken for a user would cut paths in two without any sign, so near misses are refused.
    fn node(&self, row: &Row<'_>, field: usize, users: &mut Spellings) -> Result<Node> {
        let name = row.text(field)?;
        if let Some(&mix) = self.mixes.get(name) {
            return Ok(Node::Mix(mix));
        }
        if let Some(mix) = self.folded.get(&name.to_lowercase()) {
            return Err(
                row.error(format!("{name} differs from the mix {mix} only in letter case. Spell them alike"))
            );
        }
        let digits = name.strip_prefix(['M', 'm']).filter(|digits| digits.parse::<u32>().is_ok());
        if self.numbered && digits.is_some() {
            let cure = "Give the right number of mixes, or list them by name";
            return Err(row.error(format!("{}. {cure}", unknown_mix(name, self.names))));
        }
        Ok(Node::User(users.id(name, row)))
    }
}

/// Reads the trace of a capture made under `conditions`, and fits it to its network.
pub(crate) fn read(
    files: &Files,
    file: &Path,
    columns: &Columns,
    mixnet: &Mixnet,
    conditions: &Conditions,
) -> Result<Trace> {
    let (mut trace, lines) = read_rows(files, file, columns, mixnet)?;
    match trace.fit(mixnet, conditions) {
        Ok(()) => Ok(trace),
        Err(Fault { link: NO_LINK, problem }) => Err(Error::file(file, None, problem)),
        Err(Fault { link, problem }) => {
            let line = lines[trace.links[link as usize].row as usize - 1];
            let problem = format!("this trace is impossible at {}: {problem}", trace.describe_link(link));
            Err(Error::file(file, Some(line), problem))
        }
    }
}

/// The links in file order, and the line of each.
fn read_rows(files: &Files, file: &Path, columns: &Columns, mixnet: &Mixnet) -> Result<(Trace, Vec<u64>)> {
    let mut reader = Reader::open_in(files, file, &FIELDS, columns)?;
    let (has_times, has_ids) = (reader.has(TIME), reader.has(ID));
    let has_latency = mixnet.latency > 0.0 || !mixnet.latencies.is_empty();
    if !has_times && (reader.has(ARRIVAL) || has_latency) {
        let problem = "arrival times and network.latency need the times of sending. Add a column named time";
        return Err(Error::file(file, None, problem));
    }
    let directory = Directory::new(&mixnet.names);
    let mut spellings = Spellings::default();
    let (mut sent, mut arrivals) = (reader.times(TIME), reader.times(ARRIVAL));
    let (mut links, mut lines, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    let (mut with_arrival, mut continued) = (Vec::new(), Vec::new());
    while let Some(row) = reader.next_row()? {
        let (from, to) =
            (directory.node(&row, FROM, &mut spellings)?, directory.node(&row, TO, &mut spellings)?);
        if from.mix().or(to.mix()).is_none() {
            let problem = format!("{} and {} are both users", row.text(FROM)?, row.text(TO)?);
            return Err(row.error(format!(
                "{problem}, but every link of a trace touches a mix: {}. List the mixes by name, or use \
                 traffic.log if the file says who wrote to whom",
                unknown_mix(row.text(TO)?, &mixnet.names)
            )));
        }
        if has_times {
            sent.push(&row)?;
        }
        if has_ids {
            ids.push(row.text(ID)?.to_owned());
        }
        if row.get(ARRIVAL).is_some() {
            arrivals.push(&row)?;
            with_arrival.push(links.len());
        }
        if let Some(name) = row.get(PREVIOUS) {
            continued.push((links.len(), name.to_owned()));
        }
        [ID, PREVIOUS].into_iter().filter_map(|field| row.get(field)).for_each(|name| row.keep(name));
        lines.push(row.line());
        links.push(Link { from, to, row: links.len() as u32 + 1 });
    }
    if links.is_empty() {
        return Err(Error::file(file, None, "the trace has no rows"));
    }

    let fault = |index: usize, problem: String| Error::file(file, Some(lines[index]), problem);
    let sent = if has_times { sent.finish()?.0 } else { links.iter().map(|link| link.row.into()).collect() };
    let mut arrived = Vec::new();
    if has_latency || !with_arrival.is_empty() {
        let latency = |link: &Link| mixnet.latency_of(link.from.mix(), link.to.mix());
        arrived.extend(sent.iter().zip(&links).map(|(time, link)| time + latency(link)));
    }
    for (index, time) in with_arrival.into_iter().zip(arrivals.finish()?.0) {
        if time < sent[index] {
            return Err(fault(
                index,
                "this link arrives before it is sent. Use one clock for both columns".into(),
            ));
        }
        arrived[index] = time;
    }
    let (previous, firsts) = resolve(&ids, &continued, &links, fault)?;
    let users = spellings.finish(file, columns.names)?;
    let senders = users.number(links.iter_mut().filter_map(|link| link.from.user_mut()));
    let receivers = users.number(links.iter_mut().filter_map(|link| link.to.user_mut()));
    let honest = |link: &Link| link.from.mix().is_some_and(|mix| !mixnet.corrupt[mix as usize]);
    let unused = links.iter().zip(&previous).filter(|&(link, &previous)| previous != NO_LINK && honest(link));
    let (mixes, unused_matchings) = (mixnet.names.clone(), unused.count() as u64);
    let mut trace = Trace {
        mixes,
        senders,
        receivers,
        links,
        ids,
        sent,
        arrived,
        has_times,
        unused_matchings,
        ..Trace::default()
    };
    trace.reveal(&previous, &mixnet.corrupt);
    if let Some(firsts) = firsts {
        trace.estimates.doubled = (trace.links.len() - firsts.len()) as u64;
        trace.rearrange(&firsts);
    }
    Ok((trace, lines))
}

/// Finds the link that each name in `continued` means. A row with the id and the ends of an earlier one is
/// its copy: if there are such, this also gives the other rows.
fn resolve(
    ids: &[String],
    continued: &[(usize, String)],
    links: &[Link],
    fault: impl Fn(usize, String) -> Error,
) -> Result<(Vec<LinkId>, Option<Vec<LinkId>>)> {
    let (mut by_id, mut firsts) = (FxHashMap::default(), Vec::new());
    for (index, id) in ids.iter().enumerate() {
        let first = *by_id.entry(id.as_str()).or_insert(index);
        if first == index {
            firsts.push(index as LinkId);
        } else if (links[first].from, links[first].to) != (links[index].from, links[index].to) {
            let cure = "Give each link its own id, or remove the column";
            return Err(fault(index, format!("the id {id} is also that of row {}. {cure}", first + 1)));
        }
    }
    let links = links.len();
    let mut previous = vec![NO_LINK; if continued.is_empty() { 0 } else { links }];
    for (index, name) in continued {
        // A data frame writes a column of row numbers with gaps as 12.0.
        let whole = name.strip_suffix(".0").unwrap_or(name);
        let (link, what) = if ids.is_empty() {
            (
                whole.parse().ok().filter(|row| (1..=links).contains(row)).map(|row| row - 1),
                "position, from 1,",
            )
        } else {
            (by_id.get(name.as_str()).or(by_id.get(whole)).copied(), "id")
        };
        let problem = || format!("previous is {name}, which is not the {what} of any row");
        previous[*index] = link.ok_or_else(|| fault(*index, problem()))? as LinkId;
    }
    Ok((previous, (firsts.len() < ids.len()).then_some(firsts)))
}

/// Writes `trace.csv`, with the matchings of the corrupt mixes only.
pub(crate) fn write(trace: &Trace, mixnet: &Mixnet, tables: &mut dyn Tables) -> Result<()> {
    let wanted = [true, true, true, !trace.arrived.is_empty(), mixnet.corrupt.contains(&true)];
    let columns = ["time", "from", "to", "arrival", "previous"].into_iter().zip(wanted);
    tables.begin(
        "trace.csv",
        &columns.filter_map(|(name, wanted)| wanted.then_some(name)).collect::<Vec<_>>(),
    )?;
    for id in 0..trace.links.len() as LinkId {
        // As text, times keep every digit, so that the file reads back in the same order.
        let (sent, arrival) = (trace.sent[id as usize].to_string(), trace.arrival(id).to_string());
        let (from, to) = trace.ends(id);
        let previous = trace.continues(id).map_or(Cell::Empty, |link| Cell::Count(u64::from(link) + 1));
        // Text that starts with a minus would be guarded as a formula. Only a slow clock's first rows have one.
        let times = [(trace.sent[id as usize], &sent), (trace.arrival(id), &arrival)];
        let [sent, arrival] =
            times.map(|(time, text)| if time < 0.0 { Cell::Number(time) } else { Cell::Text(text) });
        let all = [sent, Cell::Text(from), Cell::Text(to), arrival, previous];
        tables.row(
            &all.into_iter()
                .zip(wanted)
                .filter_map(|(cell, wanted)| wanted.then_some(cell))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}
