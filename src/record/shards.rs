//! Several shards of one run, merged into that run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Outcomes, Stop};

impl Outcomes {
    /// Reads one run, or all the shards of one.
    pub fn read_all(runs: &[PathBuf]) -> Result<Self> {
        let [first, others @ ..] = runs else { bail!("name a run's folder") };
        let mut merged = Self::read(first)?;
        let mut unfinished = Vec::from_iter(merged.unfinished_shard());
        if others.is_empty() {
            return Ok(merged);
        }
        let not_a_shard = |run: &Path| format!("{} is a whole run, not a shard; report on it alone", run.display());
        let own = merged.header.shard.take().with_context(|| not_a_shard(first))?;
        let mut seen = BTreeMap::from([(own.index, first)]);
        for run in others {
            let other = Self::read(run)?;
            let shard = other.header.shard.with_context(|| not_a_shard(run))?;
            let mut changes = merged.header.changes(&other.header);
            changes.extend((shard.of != own.of).then(|| "the number of shards".into()));
            changes.extend((merged.header.version != other.header.version).then(|| "the version of dreamcheck".into()));
            let has_drifted = |(model, version)| merged.versions.get(model).is_some_and(|known| known != version);
            changes.extend(other.versions.iter().any(has_drifted).then(|| "the model's version".into()));
            let (name, first_name) = (run.display(), first.display());
            ensure!(
                changes.is_empty(),
                "{name} is a foreign shard: it differs from {first_name} in {}",
                changes.join(", ")
            );
            if let Some(twin) = seen.insert(shard.index, run) {
                bail!("shard {shard} is repeated: {} and {name}; give it once", twin.display());
            }
            unfinished.extend(other.unfinished_shard());
            merged.absorb(other);
        }
        let missing = (1..=own.of).filter(|index| !seen.contains_key(index));
        let missing: Vec<_> = missing.take(20).map(|index| format!("{index}/{}", own.of)).collect();
        ensure!(missing.is_empty(), "missing shard {}; a verdict needs every one", missing.join(", "));
        if !unfinished.is_empty() {
            merged.stop = Some(Stop::Fatal(format!(
                "shard {} is unfinished; resume it with the same --out",
                unfinished.join(", ")
            )));
        }
        Ok(merged)
    }

    fn unfinished_shard(&self) -> Option<String> {
        self.header.shard.filter(|_| !self.is_complete(self.standing())).map(|shard| shard.to_string())
    }

    fn absorb(&mut self, other: Self) {
        self.settled.reviews += other.settled.reviews;
        self.settled.judges += other.settled.judges;
        self.settled.lost += other.spend_of_dropped_attempts();
        self.was_interrupted |= other.was_interrupted;
        self.seconds += other.seconds;
        self.warnings.extend(other.warnings);
        self.versions.extend(other.versions);
        self.snapshots.extend(other.snapshots);
        other.trials.into_values().for_each(|trial| self.insert(trial));
    }
}
