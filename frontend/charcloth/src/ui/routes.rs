//! Which path gives what, and to whom.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use maud::Markup;

use super::broadcasts::Broadcasts;
use super::cache::CachePage;
use super::executors::Executors;
use super::job::JobPage;
use super::jobs::Jobs;
use super::settings::Settings;
use super::storage::Storage;
use super::{Page, Sources, layout, metrics};
use crate::Error;

/// A page of another site can have its own name resolve to this machine, and then read what
/// answers to that name. The port is free, so that a tunnel works.
const HOSTS: [&str; 2] = ["127.0.0.1", "localhost"];

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

type Shared = State<Arc<Sources>>;

pub(super) fn router(sources: Arc<Sources>) -> Router {
    let file = |kind, text| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    Router::new()
        .route("/", get(async || Redirect::temporary("/storage")))
        .merge(page::<Storage>("/storage"))
        .merge(page::<CachePage>("/storage/{kind}/{id}"))
        .merge(page::<Jobs>("/jobs"))
        .merge(page::<JobPage>("/jobs/{id}"))
        .merge(page::<Executors>("/executors"))
        .merge(page::<Broadcasts>("/broadcasts"))
        .merge(page::<Settings>("/settings"))
        .route("/metrics", get(metrics))
        .route("/style.css", file("text/css; charset=utf-8", include_str!("style.css")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
        .fallback(async || Refusal::Missing)
        .layer(middleware::from_fn(guard))
        .with_state(sources)
}

async fn guard(request: Request, next: Next) -> impl IntoResponse {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_ours = |host: Authority| HOSTS.iter().any(|ours| host.host().eq_ignore_ascii_case(ours));
    if !host.is_some_and(is_ours) {
        let refusal = format!("This page answers only to the names {}.\n", HOSTS.join(" and "));
        return (HEADERS, (StatusCode::FORBIDDEN, refusal).into_response());
    }
    (HEADERS, next.run(request).await)
}

/// The HTML at `path`, and the JSON at the same under `/api`.
fn page<P: Page>(path: &str) -> Router<Arc<Sources>> {
    Router::new().route(path, get(html::<P>)).route(&format!("/api{path}"), get(json::<P>))
}

async fn html<P: Page>(sources: Shared, key: Path<P::Key>, uri: Uri) -> Result<Markup, Refusal> {
    let page = P::read(&sources, key.0).await?.ok_or(Refusal::Missing)?;
    Ok(layout::document(P::TAB, Some(&uri), page))
}

async fn json<P: Page>(sources: Shared, key: Path<P::Key>) -> Result<Response, Refusal> {
    let page = P::read(&sources, key.0).await?;
    Ok(page.map_or(StatusCode::NOT_FOUND.into_response(), |page| Json(page).into_response()))
}

async fn metrics(sources: Shared) -> Result<impl IntoResponse, Refusal> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], metrics::read(&sources).await?))
}

enum Refusal {
    Missing,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, message) = match self {
            Self::Missing => (
                StatusCode::NOT_FOUND,
                "There is nothing here. A cache is forgotten when it is freed, and a job once newer \
                 ones have taken its place."
                    .into(),
            ),
            Self::Failed(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        };
        let title = status.canonical_reason().unwrap_or_default();
        (status, layout::document(title, None, layout::nothing(message))).into_response()
    }
}
