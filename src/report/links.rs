//! Links from a report to evidence. They are relative, so that both can move together.

use reqwest::Url;
use serde::Serialize;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 20;

/// One failure's folder.
#[derive(Debug, Serialize)]
pub struct Folder {
    /// Percent-encoded, and ending in a slash.
    pub href: String,
    /// Each gets a link, because few servers list a folder.
    files: Vec<String>,
}

/// The folder that holds the report.
pub struct Links(Option<Url>);

impl Links {
    pub fn from_report_at(location: &Path) -> Links {
        let base = || Url::from_directory_path(location.canonicalize().ok()?.parent()?).ok();
        Links(base())
    }

    /// Nothing, unless `evidence` is a folder within `results`: a record may come from anyone.
    pub fn to(&self, results: &Path, evidence: &Path) -> Option<Folder> {
        let folder = within(results, evidence)?;
        let mut files: Vec<_> = (folder.read_dir().ok()?.flatten())
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .take(MAX_FILES)
            .collect();
        files.sort_unstable();
        Some(Folder { href: self.href(Url::from_directory_path(folder).ok()?), files })
    }

    /// Nothing, unless `file` exists within `folder`.
    pub fn to_file(&self, folder: &Path, file: &Path) -> Option<String> {
        Some(self.href(Url::from_file_path(within(folder, file)?).ok()?))
    }

    fn href(&self, url: Url) -> String {
        let relative = self.0.as_ref().and_then(|base| base.make_relative(&url));
        // Without the dot, a folder named `javascript:…` would be a scheme.
        relative.map_or(url.into(), |path| format!("./{path}"))
    }
}

fn within(folder: &Path, relative: &Path) -> Option<PathBuf> {
    let path = folder.join(relative).canonicalize().ok()?;
    path.starts_with(folder.canonicalize().ok()?).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn links_are_relative_encoded_and_stay_in_the_results() {
        let root = tempfile::tempdir().unwrap();
        let results = root.path().join("out #1");
        for folder in ["evidence/a%2e?\\\"", "javascript:alert(1)", "../site"] {
            fs::create_dir_all(results.join(folder)).unwrap();
        }
        let href = |report: &str, evidence: &str| {
            fs::write(results.join(report), "").unwrap();
            let links = Links::from_report_at(&results.join(report));
            links.to(&results, evidence.as_ref()).map(|folder| folder.href)
        };
        assert_eq!(
            href("../site/r.html", "evidence/a%2e?\\\"").unwrap(),
            "./../out%20%231/evidence/a%252e%3F%5C%22/"
        );
        assert_eq!(href("r.html", "javascript:alert(1)").unwrap(), "./javascript:alert(1)/");
        for refused in ["../site", "evidence/../..", "/", "evidence/gone"] {
            assert_eq!(href("r.html", refused), None, "{refused}");
        }
    }
}
