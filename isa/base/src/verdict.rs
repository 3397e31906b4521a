//! The answer to any question that is put to a prover.

/// With no parameters it is the bare answer, which carries evidence only if it is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<Proof = (), Counterexample = ()> {
    /// Proved for every input, under assumptions that are stated.
    Safe(Proof),
    /// Refuted by a run that was replayed.
    Unsafe(Counterexample),
    /// Neither. A time-out or a bound is never a proof.
    Unknown(Undecided),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Undecided {
    /// What stood in the way.
    pub reasons: Vec<String>,
    /// What was shown all the same, such as a bound up to which no run fails.
    pub established: Vec<String>,
}

impl<Proof, Counterexample> Verdict<Proof, Counterexample> {
    pub fn unknown(reason: impl ToString) -> Self {
        Self::Unknown(Undecided { reasons: vec![reason.to_string()], established: Vec::new() })
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Safe(_) => "SAFE",
            Self::Unsafe(_) => "UNSAFE",
            Self::Unknown(_) => "UNKNOWN",
        }
    }

    pub fn is_safe(&self) -> bool {
        self.proof().is_some()
    }

    pub fn proof(&self) -> Option<&Proof> {
        if let Self::Safe(proof) = self { Some(proof) } else { None }
    }

    pub fn counterexample(&self) -> Option<&Counterexample> {
        if let Self::Unsafe(found) = self { Some(found) } else { None }
    }

    /// The same answer, without its proof or counterexample.
    pub fn bare(&self) -> Verdict {
        match self {
            Self::Safe(_) => Verdict::Safe(()),
            Self::Unsafe(_) => Verdict::Unsafe(()),
            Self::Unknown(undecided) => Verdict::Unknown(undecided.clone()),
        }
    }

    pub fn map<P, C>(
        self,
        safe: impl FnOnce(Proof) -> P,
        unsafe_: impl FnOnce(Counterexample) -> C,
    ) -> Verdict<P, C> {
        match self {
            Self::Safe(proof) => Verdict::Safe(safe(proof)),
            Self::Unsafe(found) => Verdict::Unsafe(unsafe_(found)),
            Self::Unknown(undecided) => Verdict::Unknown(undecided),
        }
    }

    /// The verdict on several claims together is the one for which this is greatest.
    pub fn severity(&self) -> u8 {
        match self {
            Self::Safe(_) => 0,
            Self::Unknown(_) => 1,
            Self::Unsafe(_) => 2,
        }
    }
}
