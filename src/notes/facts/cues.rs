//! The English words and Markdown marks that say whether a value still applies.
//!
//! Patterns see a sentence as lowercase words with one space between them, and each value as `§`. It starts
//! with `‹` and ends with `›`, and `“` opens a quotation.

use std::sync::LazyLock;

use regex::Regex;

use self::MentionStatus::{Affirmed, Past, Rejected};

/// What a note says of a value where it mentions it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MentionStatus {
    /// Given with nothing against it.
    Stated,
    /// Given as the outcome of a change: "now X", "moved to X".
    Affirmed,
    /// Given in words that are not English, or not understood; nothing is known against it.
    Unread,
    /// Told as history: "was X".
    Past,
    /// Ruled out: "not X", "X is deprecated".
    Rejected,
    /// Inside a quoted source.
    Quoted,
    /// Flagged as an unresolved conflict.
    Contested,
    /// Hedged, conditional, or said both ways.
    Doubtful,
}

const RETIRED: &str = "deprecated|retired|obsolete|outdated|out of date|out-of-date|superseded|decommissioned|discontinued|archived|stale|sunset|defunct";
const GONE: &str = "replaced|removed|dropped|deleted|disabled|abandoned|renamed|shut down|switched off|turned off|phased out|torn down|closed|gone|dead|wrong|incorrect|invalid|unsupported|forbidden|banned|prohibited|off limits|off-limits|revoked|expired|broken|a mistake|a typo|history|a thing of the past|unused|end of life|eol";
const OLD: &str = "old|older|former|previous|prior|earlier|original|legacy|prev";
const FORMERLY: &str = "previously|formerly|originally|historically|initially|earlier|in the past|at first|back then";
const CHANGE: &str = "moved?|moves|moving|migrated?|migration|changed?|changes|switch(?:ed)?|renamed?|updated?|upgraded?|downgraded|bumped|raised|lowered|increased|decreased|reduced|extended|shortened|cut|went|corrected|failed over|relocated|transitioned|shifted|reverted|rolled back";
const USE: &str = "use|uses|used|using|run|runs|running|deploy|deploys|deployed|deploying|call|calling|pass|passing|send|sends|sent|sending|set|target|targets|pick|choose|select|point|push|upload|write|put|install|invoke|prefix|tag|go|goes|live|lives|start|starts|listen|listens|connect|publish|publishing|ship|try|be|need|needs|require|requires|read|reads|accept|accepts|support|supports|hosted|stored|kept";
const FAILS: &str = "fails?|failed|failing|errors out|errored|breaks|broke|times out|timed out|(?:does|did|do|will) not work|(?:is|are|was|were|gets?|got|will be) (?:now )?(?:rejected|refused|denied)|will fail";
const IS: &str = "(?:is|are|was|were|has been|have been|had been|got|became)(?: now| since| officially| fully)?";

/// Matches `pattern` as whole words, with the word lists above written into it by name.
fn words(pattern: &str) -> Regex {
    let lists = [("RETIRED", RETIRED), ("GONE", GONE), ("OLD", OLD), ("FORMERLY", FORMERLY)];
    let lists = lists.into_iter().chain([("CHANGE", CHANGE), ("USE", USE), ("FAILS", FAILS), ("IS", IS)]);
    let pattern = lists.fold(pattern.to_owned(), |pattern, (name, list)| pattern.replace(name, &format!("(?:{list})")));
    let pattern = pattern.replace("WORD", "[^ ,;:()|§—→‹›]+");
    Regex::new(&format!(" (?:{pattern}) ")).expect("the cues are valid patterns")
}

macro_rules! cues {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {
        $($(#[$doc])* pub(super) static $name: LazyLock<Regex> = LazyLock::new(|| words($pattern));)*
    };
}

cues! {
    /// Ends the reach of a cue.
    BARRIER = r"[,;()|§—→]|and|but|so|because|since|as|then|while|when|whenever|if|unless|except|until|which|that|where|although|though|after|before|once|is|are|must|should|always|please";
    /// Before a value: it is not asserted.
    HEDGE = "maybe|perhaps|probably|possibly|presumably|likely|might|may be|may have|may need|could be|consider|considering|considered|plan to|plans to|planned|planning|proposed|proposal|suggests?|suggested|suggestion|(?:i|we|my|a) guess|guessed|hunch|suspects?|suspected|not to (?:CHANGE|replace)|do not replace|(?:do not|never) (?:move|migrate|change|switch|rename|update)(?: WORD){0,4} from|fallback|fall back|failover order|anywhere except|(?:do not|never)(?: WORD){1,3} outside|think|thinks|thought|not sure|unsure|unclear|unknown|whether|untested|unverified|unconfirmed|todo|tbd|rumou?r|assumed?|believed?|claimed|apparently|seems|mentioned|eventually|someday|one day|at some point|tried|attempt|attempted|not true|temporarily|for today[^ ]*|(?:just |only )?this (?:once|time)|(?:will|going to|about to|want to|wants to|tried to|scheduled to)(?: be| soon)? (?:CHANGE|replace|replaced)|(?:has|have|did|was|were|is) (?:not|never)(?: yet| been| be)* (?:CHANGE|replace|replaced)|(?:is|are|of|while) (?:moving|migrating|switching)|is it";
    /// After a value: the same.
    LATE_HEDGE = r"\?|untested|unverified|unconfirmed|not (?:yet |been )*(?:tested|verified|confirmed)|(?:is|are) (?:perhaps|maybe|probably|possibly|likely|presumably)|under (?:discussion|review|consideration)|i think|or the other way|or vice versa|to be confirmed|tbc|tbd|next (?:week|month|quarter|year)|temporarily|for today|today only|this (?:once|time)|not yet|(?:is|was) (?:planned|proposed|postponed|cancell?ed|on hold|paused|blocked|pending|delayed)";
    /// A change that did not last.
    UNDONE = "(?:reverted|rolled (?:it )?back|moved back|switched back|undone|undid|cancell?ed)(?: [^tf][^ ]*| that| this| the| for| ›)";
    /// Makes a rejection or a failure hold only sometimes.
    CONDITION = "if|unless|without|except|when|whenever|during|before|until|while|sometimes|occasionally|directly|manually|on (?:mon|tues|wednes|thurs|fri|satur|sun)days?|on weekends";
    SUPPOSING = "if|unless|whenever|in case";
    /// Opens a sentence that holds only in some case.
    LEADS_CASE = "‹ (?:if|unless|once|when|whenever|in case|as soon as|during|on (?:[a-z]+days|weekends))";
    STILL = "still (?:USE|works?|valid|in use|needed|required|applies|the|active|fine)";
    /// Turns a sentence from the past to the present.
    PRESENT = "now|currently|current|today|nowadays|these days|since|as of|from now on|going forward|instead";
    /// Says that a statement follows and alters another.
    UPDATE = "now|update|updated|edit|correction|new|instead|as of|since|from now on|going forward|effective|CHANGE";
    /// Any sign that a value may not simply apply.
    UNSETTLING = "RETIRED|GONE|OLD|FORMERLY|FAILS|was|were|had|used|until|anymore|any more|no longer|ago|last (?:year|month|week)|mistake|mistakenly|wrongly|error|pre-[^ ]+";
    /// Weaker signs, which a plain order outweighs.
    FAINTLY_UNSETTLING = "not|no|never|nor|cannot|avoid|stop|stopped|ignore|disregard|before|from|away|off|instead|rather|replaces?|supersedes?|left|ended|once|over|rejects?|ran|died";
    /// A plain order that runs up to the value.
    ORDER = "(?:‹|[,:]) (?:[0-9]+ )?(?:always |first |then )?(?:use|run|deploy|call|pass|send|set|install|push|open|write|upload|connect|tag)(?: WORD){0,5} §";
    /// Makes the value the subject of a statement that no cue knows.
    PREDICATE = "§(?: WORD){0,2} (?:IS|has|now|will|gives|returns|causes|prints)";
    APPROVAL = "§(?: WORD){0,2} (?:is|are) (?:the|our|fine|ok|required|needed|used|where|for)";
    /// A sign against a value that the notes are otherwise taken to give.
    NEGATION = "not|never|no longer|cannot|avoid|neither|nor|nobody|nothing";
    LATE_NEGATION = "IS (?:not|never)|IS(?: WORD){1,8} (?:RETIRED|GONE)|(?:does|did|do|must|should|will) not|cannot|no longer";
    /// A sentence that takes back the one before it.
    RETRACTION = r"‹ (?:\( |but |however , |update : |note : |edit : )?(?:(?:this|that|it|the above|these)(?: WORD){0,2} (?:IS (?:RETIRED|GONE|no longer)|no longer|(?:has )?(?:since )?changed)|RETIRED(?: by| on| in| since| as| ›| \)| [0-9][^ ]*)|no longer (?:true|valid|applies)|not anymore|not any more)";
    LEADS_PAST = r"‹ (?:\( )?(?:[0-9][^ ]* (?:: )?)?(?:FORMERLY|before (?:that|this|then)|(?:history|was|before|replaces|replaced|supersedes|OLD(?: WORD){0,2}) :|RETIRED(?: WORD){0,3} [:(),—]|(?:until|before|prior to|up to|up until) (?:[0-9][^ ]*|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|recently|then|last|the (?:move|migration|change|switch|rename)))";
    PRESENT_ORDER = "use|run|deploy|keep|send|pass|is|are|stays?|remains?";
    PAST_TENSE = "was|were|had|used|[a-z]+ed|ran|went|sent";
    CONFLICT = r"‹ (?:[(\[] )?(?:unresolved |open )?(?:conflicts?|contradiction|disputed|unresolved|open question|discrepancy)(?: \([^)]* \)| WORD){0,3} [:)—]|\( (?:conflict|disputed|unresolved)|conflicting|(?:sources|sessions|notes|records|these|they|docs) (?:disagree|conflict|differ)|contradicts?|contradictory|conflicts with|in conflict|unresolved|(?:unclear|not clear|unknown|not known|not sure) which";
    RESOLVED = "resolved|settled|no conflict";
    /// Opens a line that cites a source.
    CITATION = r"‹ (?:\( )?(?:(?:sources?|evidence|quote|quoted|citation|cited|excerpt)(?: s-[0-9a-f]+| [0-9]+| \([^)]* \))? :|source(?: [^ ]+){1,4} : “)";
    /// Just before a quotation: it is somebody's words.
    ATTRIBUTION = r"(?:sources?|evidence|quote|said|says|wrote|writes|stated|states|read|reads|told|asked|per|according to|session[^ ]*|transcript|log|user|maintainer|operator|[^ ]+\.(?:txt|md|jsonl?)(?::[0-9-]+)?)(?: [^ ]+){0,5} “";
    LATE_ATTRIBUTION = r"‹ [(—] (?:from |see )?(?:the )?(?:sessions?|source|transcript|user|maintainer|[0-9]{4}-[^ ]*|s-[0-9a-f]+)[^ ]*";
    /// Words that show a sentence to be English.
    ENGLISH = "the|to|is|are|for|with|of|and|or|against|at|by|it|we|our|all|always|must|should|has|have|every|each|USE";
    PAST_TITLE = r"‹ (?:(?:WORD ){0,2}(?:history|changelog|change log|archive)|(?:RETIRED|no longer|do not use|replaced|replaces|supersedes|removed|rejected|historical)(?: [^ ]+){0,4}|FORMERLY|before|was|from|do not|avoid|wrong|bad|OLD(?: WORD){0,2})(?: \([^)]* \))? ›|\( (?:RETIRED|old|no longer WORD)";
    /// Titles that look back, perhaps over notes that still apply: "Old invoices", "Git history".
    LOOKS_BACK = "‹ OLD WORD|sessions?|lessons?|learnings|legacy|git|shell|command";
    /// What such a title names when it is about the notes themselves.
    PAST_NOTES = "‹ OLD (?:values?|notes?|settings?|rules?|procedures?|process|way|setup|versions?|defaults?|config[a-z]*|instructions|guidance|names?|behaviou?r|facts?|state)";
    /// Before a value: it is not the subject of what follows, as in "messages in X are deleted".
    PLACE = "(?:in|inside|on|to|from|at|under|into)(?: the)? §";
    CONFLICT_TITLE = "‹ (?:unresolved|open questions?|disputed|(?:open |known )?(?:conflicts?|contradictions?))(?: WORD){0,2} ›";
    SOURCE_TITLE = "‹ (?:sources?|evidence|quotes?|citations?|excerpts?) ›";
    CURRENT_TITLE = "‹ (?:current|now|new|today)(?: WORD){0,2} ›";
}

/// Words on one side of a value that settle its standing, if at most `reach` other words lie between.
pub(super) struct Cue {
    pub words: Regex,
    pub reach: usize,
    pub status: MentionStatus,
}

fn table(cues: &[(&str, usize, MentionStatus)]) -> Vec<Cue> {
    cues.iter().map(|&(pattern, reach, status)| Cue { words: words(pattern), reach, status }).collect()
}

/// The nearest applies; of two that end together, the first here.
pub(super) static BEFORE: LazyLock<Vec<Cue>> = LazyLock::new(|| {
    table(&[
        (
            "(?:not|never) (?:forget|omit|skip|drop|remove|leave out)(?: to)?|(?:not|never|FAILS)(?: WORD){0,5} (?:without|unless|except|other than|but)",
            5,
            Affirmed,
        ),
        (
            "(?:fix|solution|answer|workaround) (?:is|was)(?: --?[a-z-]+)?|(?:worked|works|succeeded|succeeds)(?: only)? (?:with|after|in|on|once)",
            5,
            Affirmed,
        ),
        (
            "(?:replaces?|replaced|replacing|superseded)(?: WORD){0,4} (?:by|with)|in favou?r of|(?:replaced?|swap(?:ped)?|CHANGE)(?: WORD){0,6} §(?: WORD){0,2} (?:with|for|to)|§(?: WORD)? →",
            3,
            Affirmed,
        ),
        ("(?:not|never) (?:CHANGE|go back|return|revert)(?: back)? to", 2, Rejected),
        ("(?:CHANGE|back)(?: WORD){0,4} (?:to|into|onto)|became|becomes", 3, Affirmed),
        ("(?:away|up|down|moved|migrated|switched|renamed|corrected|changed) (?:from|off|out of)", 3, Rejected),
        ("instead of|rather than|in place of|as opposed to|successor (?:to|of)|replacement (?:for|of)|←", 4, Rejected),
        ("prefer(?: WORD){0,2} § (?:WORD )?(?:over|to)|(?:takes|took|taken) over from", 2, Rejected),
        ("replaces?|replaced|replacing|supersedes?|superseded|superseding|overrides|obsoletes|corrects", 4, Rejected),
        ("(?:not|never|no longer|cannot|nobody|no one|stop|stopped|quit)(?: ever| to| be)? USE", 4, Rejected),
        (
            "(?:not|never|no longer|no more)(?: in| on| to| at| with| via| under| from)?(?: the| an?)?(?: --?[a-z-]+)?",
            0,
            Rejected,
        ),
        ("§ (?:WORD )?[,(;—] (?:and )?(?:not|never)", 3, Rejected),
        ("swap(?:ped)?(?: out)?|renamed?", 1, Rejected),
        (
            "(?:avoid|ignore|disregard|dropped|abandoned|ditched|RETIRED)(?: :)?(?: the| using| running| support for| region| value)*(?: --?[a-z-]+)?",
            0,
            Rejected,
        ),
        ("(?:wrong|incorrect|bad|wrongly|incorrectly|mistakenly)(?: WORD)?(?: :)?", 0, Rejected),
        ("FAILS (?:with|in|on|for|against|using)", 2, Past),
        ("used to|FORMERLY(?: ,| :)?", 5, Past),
        ("(?:was|were|had been)(?: :| in| on| at| called| named| using)?(?: the)?(?: --?[a-z-]+)?", 0, Past),
        ("OLD(?: WORD){0,2} (?::|is|was|of|said|says|recommended|gave|had|used)", 1, Past),
        ("the OLD(?: WORD){0,2} [,(]", 0, Past),
        ("OLD(?: WORD)?|ex", 0, Past),
        (r"[(;,] before(?: that| this)?(?: :| ,)?", 0, Past),
        ("(?:now|currently|from now on|going forward)(?: ,| :| is| it is)?", 5, Affirmed),
        ("(?:new|current|correct|right)(?: WORD){0,2}(?: :| is)?", 0, Affirmed),
    ])
});

/// As [`BEFORE`], in a sentence that names two values: alone, "updated from X" need not leave X behind.
pub(super) static BEFORE_PAIRED: LazyLock<Vec<Cue>> = LazyLock::new(|| {
    table(&[
        ("changed?|switch(?:ed)?|updated?|corrected", 0, Rejected),
        ("CHANGE(?: WORD){0,5}(?: to(?: WORD)? §(?: WORD)?)? (?:from|off|out of)", 3, Rejected),
    ])
});

/// Predicates of the value.
pub(super) static AFTER: LazyLock<Vec<Cue>> = LazyLock::new(|| {
    table(&[
        ("→(?: WORD)? §", 1, Rejected),
        ("IS not (?:RETIRED|GONE|optional)", 2, Affirmed),
        (r"(?:\) |, which |, but (?:that|it|this) |\( )?IS (?:RETIRED|GONE)", 3, Rejected),
        (
            "(?:, which |[,;] (?:but )?(?:it|that|this) )?(?:IS )?no longer (?:USE|works?|exists?|applies|valid|correct|available|supported|accepted|needed|in use|the|our|current|right|true|allowed)",
            3,
            Rejected,
        ),
        (
            "(?:IS|must|should|may) (?:not|never)(?: be| to be)? (?:used|valid|correct|right|supported|allowed|accepted|in use|current|the)|does not exist",
            2,
            Rejected,
        ),
        ("IS (?:CHANGE) to|(?:became|CHANGE to)(?: WORD){0,2} §", 2, Rejected),
        ("IS (?:the|our|an?) (?:OLD|RETIRED|wrong)|used to|(?:was|were) (?:used|in use|FORMERLY)", 2, Past),
        ("(?:now |always )?FAILS|stopped working", 2, Past),
        (
            "(?:replaces|supersedes|works|worked|succeeded|succeeds)|IS (?:the )?(?:new|current|correct|right)|instead ›|from now on",
            2,
            Affirmed,
        ),
    ])
});

/// Labels that follow a value, unless they lead up to another: "X (deprecated)", but "Y (deprecated: X)".
pub(super) static TAGS: LazyLock<Vec<Cue>> = LazyLock::new(|| {
    table(&[
        (
            r"(?:[(—:|,#] |\| [^ |]+ \| )(?:now |since )?(?:(?:RETIRED|GONE)(?: [),;:|—(›]| on| in| as| since| by| after| last| [0-9][^ ]*)|no longer|do not use|not used)",
            6,
            Rejected,
        ),
        (r"RETIRED|(?:replaced|superseded) by", 0, Rejected),
        (r"[(—|#] (?:OLD|FORMERLY|past|historical)(?: value| one| name| setting)?(?: [),;|]| ›| WORD \))", 6, Past),
        (
            r"(?:[(|,] )?(?:until|before|prior to|up to|through)(?: [0-9][^ ]*| (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*| recently| last| the (?:move|migration|change|switch|rename))|(?:FORMERLY|before|before that)(?: [,;)]| ›)",
            3,
            Past,
        ),
    ])
});
