//! From an `--input` value to a folder of fixtures.

mod bundled;
mod cache;
mod content;
mod download;
mod github;
mod integrity;
mod layout;
mod progress;
mod release;
mod source;
mod stream;
mod unpack;

use anyhow::{Context, Result, bail};
use reqwest::Url;
use std::{
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
    time::Duration,
};
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::xxh3_128;

use crate::corpus::{
    files::{is_json, is_yaml},
    fixture::Format,
};
use crate::util::console::print_error;
use cache::{ArchiveCache, Cache, Claim, Manifest, Origin};
use download::Stamp;
pub use github::GitHub;
use progress::Progress;
use release::Spec;
use source::{Source, public_url};
use stream::Cancellable;
use unpack::Limits;

/// How long `latest` keeps meaning the same release.
const LATEST_LIFETIME: Duration = Duration::from_secs(4 * 3600);

/// A folder or file of fixtures that outlives the process, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fixtures {
    pub root: PathBuf,
    /// The tag that a release name resolved to.
    pub release: Option<String>,
    /// Without credentials or query.
    pub url: Option<String>,
}

impl Fixtures {
    fn new(root: PathBuf, origin: Origin) -> Fixtures {
        Fixtures { root, release: origin.release, url: origin.url }
    }
}

/// Finds the fixtures that `input` names, downloading and unpacking them if need be.
///
/// Of an archive, only `formats` are unpacked; with none, those that run by default.
pub async fn resolve(
    input: &str,
    cache_folder: Option<&Path>,
    formats: &[Format],
) -> Result<Fixtures> {
    resolve_with(&GitHub::from_environment(), input, cache_folder, formats).await
}

/// [`resolve`], with release names looked up at `github`.
pub async fn resolve_with(
    github: &GitHub,
    input: &str,
    cache_folder: Option<&Path>,
    formats: &[Format],
) -> Result<Fixtures> {
    let cache = || Cache::new(cache_folder);
    match Source::of(input)? {
        Source::Bundled => bundled::write_out(cache_folder).await,
        Source::Folder(root) => blocking(move |_| folder(root)).await,
        Source::File(file) => Ok(Fixtures::new(file, Origin::default())),
        Source::Archive(path) => local_archive(&cache()?, &path, formats)
            .await
            .with_context(|| format!("cannot unpack {}", path.display())),
        Source::Url(url) => {
            let name = url.path().rsplit('/').next().unwrap_or_default();
            let identity = source::without_credentials(&url);
            let archive_cache =
                cache()?.archive_cache("urls", name, xxh3_128(identity.as_str().as_bytes()));
            let fixtures = remote_archive(&archive_cache, &url, release::tag_in_url(&url), formats);
            or_unchecked(fixtures.await, &archive_cache, formats)
        }
        Source::Release(spec) => named_release(github, &cache()?, &spec, formats)
            .await
            .with_context(|| format!("cannot get the release {spec}")),
    }
}

/// Runs `work` off the runtime's thread. Its token is cancelled if this future is dropped.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce(CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let cancel = CancellationToken::new();
    let _on_drop = cancel.clone().drop_guard();
    tokio::task::spawn_blocking(move || work(cancel)).await?
}

fn folder(root: PathBuf) -> Result<Fixtures> {
    check_holds_json(&root)?;
    // A cache entry keeps its origin wherever it is copied, into an image for instance.
    let origin = Manifest::read(&root).map(|manifest| manifest.origin).unwrap_or_default();
    Ok(Fixtures::new(root, origin))
}

fn check_holds_json(root: &Path) -> Result<()> {
    let (mut has_yaml, mut unread) = (false, None);
    for entry in walkdir::WalkDir::new(root).follow_links(true) {
        match entry {
            Ok(entry) if is_json(entry.path()) => return Ok(()),
            Ok(entry) => has_yaml |= is_yaml(entry.path()),
            Err(error) => unread = unread.or(Some(error)),
        }
    }
    if let Some(error) = unread {
        return Err(error).with_context(|| format!("cannot read {}", root.display()));
    }
    let remedy = if has_yaml { format!("; {}", source::fill_first(root)) } else { String::new() };
    bail!("the folder {} holds no fixtures: there is no .json file in it{remedy}", root.display())
}

async fn local_archive(cache: &Cache, path: &Path, formats: &[Format]) -> Result<Fixtures> {
    let file = File::open(path)?;
    Limits::DEFAULT.check_archive(file.metadata()?.len())?;
    // Only the content tells whether a file changed: builds and copies keep or reset its times.
    let (digest, file) =
        blocking(move |cancel| Ok((stream::digest(Cancellable::new(&file, cancel))?, file)))
            .await?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let archive_cache = cache.archive_cache("files", &name, digest);
    let fixtures =
        unpack_file(&archive_cache, file, format!("unpacking {}", path.display()), formats);
    or_unchecked(fixtures.await, &archive_cache, formats)
}

async fn unpack_file(
    archive_cache: &ArchiveCache,
    mut file: File,
    label: String,
    formats: &[Format],
) -> Result<Fixtures> {
    let pending = match archive_cache.claim(formats, |_| true).await? {
        Claim::Cached(fixtures) => return Ok(fixtures),
        Claim::Missing(pending) => pending,
    };
    let (size, formats) = (file.metadata()?.len(), formats.to_vec());
    blocking(move |cancel| {
        file.rewind()?;
        let read = || Progress::new(Cancellable::new(&file, cancel.clone()), &label, Some(size));
        let again = || (&file).rewind().map(|()| read());
        let (root, contents) = unpack::archive(read(), again, pending.workspace(), &formats)?;
        pending.fill(&root, Origin::default(), contents)
    })
    .await
}

async fn remote_archive(
    archive_cache: &ArchiveCache,
    url: &Url,
    release: Option<String>,
    formats: &[Format],
) -> Result<Fixtures> {
    let public = public_url(url);
    let failed = || format!("cannot download {public}");
    let stamp = match archive_cache.entries(formats).with_context(failed)?.into_iter().next() {
        Some((_, Manifest { origin: Origin { stamp: Some(known), .. }, .. })) => {
            Some(current_or_known(url, known).await)
        }
        _ => None,
    };
    let is_current = |origin: &Origin| stamp.as_ref().is_none_or(|stamp| origin.stamp == *stamp);
    let pending = match archive_cache.claim(formats, is_current).await.with_context(failed)? {
        Claim::Cached(fixtures) => return Ok(fixtures),
        Claim::Missing(pending) => pending,
    };
    let response = download::request(url).await.with_context(failed)?;
    let (label, size) = (format!("downloading {public}"), response.content_length());
    Limits::DEFAULT.check_archive(size.unwrap_or(0)).with_context(failed)?;
    // A numbered release never changes, and needs no network once it is cached.
    let stamp = Stamp::of(&response).filter(|_| !release.as_deref().is_some_and(release::is_fixed));
    let (origin, formats) =
        (Origin { release, url: Some(public.clone()), stamp }, formats.to_vec());
    let (pump, body) = download::body(response);
    let unpack = blocking(move |cancel| {
        // Which files are wanted may only show at the archive's end, so a copy is kept until then.
        let copy = tempfile::tempfile_in(pending.workspace())?;
        let read = Progress::new(stream::Tee { from: body, to: &copy }, &label, size);
        let again = || {
            (&copy).rewind()?;
            Ok(Progress::new(Cancellable::new(&copy, cancel), "unpacking", size))
        };
        let (root, contents) = unpack::archive(read, again, pending.workspace(), &formats)?;
        pending.fill(&root, origin, contents)
    });
    tokio::join!(pump, unpack).1.with_context(failed)
}

/// If an entry cannot be made again, one of an earlier WireX that shows no damage has to do.
fn or_unchecked(
    made: Result<Fixtures>,
    archive_cache: &ArchiveCache,
    formats: &[Format],
) -> Result<Fixtures> {
    made.or_else(|why| {
        let Some(fixtures) = archive_cache.find_unchecked(formats) else { return Err(why) };
        print_error(&format!(
            "warning: {why:#}; using {}, which an earlier WireX cached and this one cannot check",
            fixtures.root.display()
        ));
        Ok(fixtures)
    })
}

async fn current_or_known(url: &Url, known: Stamp) -> Option<Stamp> {
    download::current_stamp(url, &known).await.unwrap_or_else(|why| {
        let public = public_url(url);
        print_error(&format!(
            "warning: cannot ask whether {public} has changed: {why:#}; using the cached file"
        ));
        Some(known)
    })
}

async fn named_release(
    github: &GitHub,
    cache: &Cache,
    spec: &Spec,
    formats: &[Format],
) -> Result<Fixtures> {
    let fetch = async |release: &release::Release| {
        let url = release.url.parse().context("GitHub gave a download URL that is not valid")?;
        let archive_cache = cache.release_cache(&spec.name, release.version());
        let fixtures = remote_archive(&archive_cache, &url, Some(release.tag.clone()), formats);
        or_unchecked(fixtures.await, &archive_cache, formats)
    };
    if let Some(version) = &spec.version {
        let archive_cache = cache.release_cache(&spec.name, version);
        if let Some(fixtures) = archive_cache.find(formats, |_| true)? {
            return Ok(fixtures);
        }
        return match github.find(spec).await {
            Ok(release) => fetch(&release).await,
            Err(error) => or_unchecked(Err(error), &archive_cache, formats),
        };
    }
    let known = cache.latest(&spec.name);
    if let Some((release, _)) = known.as_ref().filter(|(_, age)| *age < LATEST_LIFETIME) {
        return fetch(release).await;
    }
    match (github.find(spec).await, known) {
        (Ok(release), _) => {
            let fixtures = fetch(&release).await?;
            if let Err(error) = cache.set_latest(&spec.name, &release) {
                print_error(&format!("warning: cannot note the latest release: {error}"));
            }
            Ok(fixtures)
        }
        (Err(error), Some((release, _))) => {
            print_error(&format!("warning: {error:#}; using {}, the last one seen", release.tag));
            fetch(&release).await
        }
        (Err(error), None) => Err(error),
    }
}
